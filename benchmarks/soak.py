"""Records through every kind of fault, twice. It fails if any record is unaccounted for."""

import argparse

from benchmarks.common import row, scratch, servers, table
from tests.support.schema_registry import SchemaRegistry
from tests.support.site import Site
from tests.support.soak import Soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=30, help="15 tries each kind once")
    options = parser.parse_args()
    with (
        servers() as (kafka, redis),
        SchemaRegistry() as registry,
        scratch() as folder,
        Site(kafka.address, folder) as site,
    ):
        account = Soak(site, kafka, redis, registry, options.seed).run(
            options.records, options.faults
        )
    table(f"{len(account.faults)} faults of {len(set(account.faults))} kinds", "Records")
    for outcome, count in account.sent.most_common():
        row(f"Sent, to end as: {outcome}", f"{count:,}")
    row("Counted as lost by the workers", f"{account.reported_lost:,.0f}")
    row("Missing", len(account.missing))
    row("Unexpected", len(account.unexpected))
    row("Repeated", f"{account.duplicates:,}")
    account.check()


if __name__ == "__main__":
    main()
