"""Every setting. Flags override `EMOSTREAM_*` variables, which override `emostream.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from emostream.errors import EmostreamError

Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
BASELINES = ("elm", "bigru", "bilstm-glove", "bilstm-fasttext", "bert")


def usable_cores() -> int:
    from joblib import cpu_count  # It knows affinity masks and container quotas.

    return int(cpu_count())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EMOSTREAM_", env_ignore_empty=True, frozen=True)

    broker: str = "localhost:9092"
    group_id: str = "emostream"
    session_timeout: float = Field(30, ge=1, le=1800)
    start_from: Literal["earliest", "latest"] = "earliest"

    posts_topic: Topic = "emostream.posts"
    emotions_topic: Topic = "emostream.emotions"
    feedback_topic: Topic = "emostream.feedback"
    dead_letters_topic: Topic = "emostream.dead-letters"
    alerts_topic: Topic = "emostream.alerts"
    reports_topic: Topic = "emostream.reports"
    topic_partitions: int = Field(8, ge=1)
    compression: Literal["lz4", "gzip", "snappy", "zstd", "none"] = "lz4"
    max_unreadable_run: int = Field(100, ge=0)

    tls: bool | None = None
    tls_ca_file: FilePath | None = None
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    tls_key_password: SecretStr | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    oauth_token: SecretStr | None = None
    oauth_token_url: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_scope: str | None = None
    oauth_extensions: str | None = None

    schema_registry_url: str | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_ca_file: FilePath | None = None

    redis_url: SecretStr | None = None
    redis_password: SecretStr | None = None
    redis_ca_file: FilePath | None = None

    id_field: str | None = None
    text_field: str | None = None
    time_field: str | None = None
    lang_field: str | None = None
    author_field: str | None = None
    group_field: str | None = None
    labels_field: str | None = None
    pass_fields: str | None = None
    include_text: bool = True

    model: Path | None = None
    registry: Path = Field(default_factory=lambda: user_data_path("emostream") / "registry")
    reading: Literal["everyday", "goemotions"] = "everyday"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(default_factory=usable_cores, ge=1)

    stuck_seconds: float = Field(120, gt=0)
    http_host: str = "127.0.0.1"
    http_port: int | None = Field(None, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    dashboard_token: SecretStr | None = None
    webhook_url: SecretStr | None = None
    state_dir: Path = Field(default_factory=lambda: user_data_path("emostream") / "state")
    keep_posts_days: float = Field(7, gt=0)
    keep_counts_days: float = Field(90, gt=0)
    state_max_gb: float = Field(10, gt=0)

    serve_token: SecretStr | None = None
    jetstream_url: str = "wss://jetstream2.us-east.bsky.network/subscribe"

    schedule: str = "0 3 * * *"
    base_data: Path | None = None
    min_feedback: int = Field(200, ge=20)
    retrain_trunk: bool = True
    baselines: str = "elm,bigru"
    glove_vectors: str | None = None
    fasttext_vectors: str | None = None
    keep_versions: int = Field(5, ge=2)

    # A secret's `_file` twin names a file that holds it, as Docker and Kubernetes mount them.
    tls_key_password_file: FilePath | None = None
    sasl_password_file: FilePath | None = None
    oauth_token_file: FilePath | None = None
    oauth_client_secret_file: FilePath | None = None
    schema_registry_password_file: FilePath | None = None
    serve_token_file: FilePath | None = None
    redis_url_file: FilePath | None = None
    redis_password_file: FilePath | None = None
    dashboard_token_file: FilePath | None = None
    webhook_url_file: FilePath | None = None

    @property
    def baseline_names(self) -> list[str]:
        listed = {"all": ",".join(BASELINES), "none": ""}.get(self.baselines, self.baselines)
        return [name.strip() for name in listed.split(",") if name.strip()]

    def secret(self, name: str) -> str | None:
        """Read anew at each call, so that a rotated file is followed."""
        if file := getattr(self, f"{name}_file"):
            return file.read_text(encoding="utf-8").strip() or None
        value: SecretStr | None = getattr(self, name)
        return value.get_secret_value() if value else None

    @model_validator(mode="after")
    def _is_consistent(self) -> "Settings":
        if not set(self.baseline_names) <= set(BASELINES):
            raise ValueError(f"baselines must be all, none, or some of {', '.join(BASELINES)}")
        topics = [value for name, value in self if name.endswith("_topic")]
        if len(set(topics)) < len(topics):
            raise ValueError("each of the six topics needs its own name")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, _config_file())


def _config_file() -> Path:
    named = os.environ.get("EMOSTREAM_CONFIG")
    if named and not Path(named).is_file():
        raise EmostreamError(f"EMOSTREAM_CONFIG names {named}, which is not a file")
    return Path(named or "emostream.toml")


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given. An error never shows a value, which may be a secret."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EmostreamError(f"{_config_file()} is not valid TOML: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = "".join(f" {part} (EMOSTREAM_{str(part).upper()})" for part in problem["loc"][:1])
        reason = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise EmostreamError(f"bad setting{name}: {reason}") from None
