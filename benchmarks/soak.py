"""100,000 records through 22 faults. It fails if any record is unaccounted for."""

import argparse

from benchmarks.common import scratch, servers
from tests.support.site import Site
from tests.support.soak import Soak

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    with servers() as (kafka, redis), scratch() as folder, Site(kafka.address, folder) as site:
        print(Soak(site, kafka, redis, parser.parse_args().seed).run(records=100_012, faults=22))
