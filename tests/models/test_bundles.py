import json
import shutil

import pytest

from emostream import Classifier, EmostreamError
from emostream.models.bundle import SHIPPED, Bundle
from emostream.models.registry import Registry
from tests.support.models import variant
from tests.support.posts import posts
from tests.support.servers import wait_until


def test_the_shipped_model_is_within_its_size():
    sizes = [file.stat().st_size for file in SHIPPED.rglob("*")]
    assert sum(sizes) <= 55_000_000 and max(sizes) <= 45_000_000


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda folder: (folder / "m1.onnx").write_bytes(b"cut"), "m1.onnx fails its checksum"),
        (lambda folder: (folder / "trunk.onnx").unlink(), "trunk.onnx is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "unreadable manifest"),
        (lambda folder: edit_manifest(folder, selection={}), "was altered"),
        (lambda folder: edit_manifest(folder, format=99), "format 99, newer"),
        (shutil.rmtree, "no model in"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_reason(tmp_path, damage, reason):
    damage(shutil.copytree(SHIPPED, tmp_path / "model"))
    with pytest.raises(EmostreamError, match=reason):
        Classifier.load(tmp_path / "model")


def test_pruning_keeps_what_serves_what_can_be_rolled_back_to_and_what_was_added_by_hand(tmp_path):
    registry = Registry(tmp_path / "registry")
    by_hand = registry.add(variant(tmp_path / "own"), "")
    registry.promote(by_hand)
    retrained = [
        registry.add(variant(tmp_path / str(n), retrained_from=by_hand), "") for n in range(6)
    ]
    for version in retrained[:4]:
        registry.promote(version)
    registry.prune(keep=2)
    assert set(registry.versions()) == {by_hand, *retrained[2:]}
    assert [registry.rollback() for _ in range(3)] == [retrained[2], by_hand, "shipped"]
    with pytest.raises(EmostreamError, match="nothing to roll back"):
        registry.rollback()


def test_a_worker_follows_the_registry_under_load_and_refuses_a_broken_model(site, tmp_path):
    worker = site.start("worker").ready()
    output, sent = site.subscribe("emotions"), []

    def await_model(version):
        def has_swapped():
            sent.extend(batch := posts(100, prefix=f"{len(sent)}-"))
            site.send("posts", batch)
            return output.count(len(sent))[-1]["model"] == version

        wait_until(has_swapped)

    good = variant(tmp_path / "good")
    assert site.run("models", "promote", good.folder).returncode == 0
    await_model(good.manifest.version)
    assert f"* {good.manifest.version}" in site.run("models", "list").stdout

    broken = variant(tmp_path / "broken")
    (broken.folder / "m0.onnx").write_bytes(b"not a graph")
    Bundle.seal(broken.folder, broken.manifest)
    site.run("models", "promote", broken.folder)
    wait_until(lambda: worker.metric("emostream_model_load_failures") == 1)
    await_model(good.manifest.version)

    site.run("models", "rollback")
    site.run("models", "rollback")
    await_model(Bundle.open(SHIPPED).manifest.version)
    assert sorted(p["id"] for p in output.everything()) == sorted(post["id"] for post in sent)
