"""The peak memory of `emostream classify`, on a small file and on a large one."""

import os
import subprocess

from benchmarks.common import row, scratch, table
from tests.support.site import COMMAND

if __name__ == "__main__":
    table("Rows", "Peak memory")
    for rows in (10_000, 1_000_000):
        with scratch() as folder:
            with (folder / "posts.csv").open("w") as file:
                file.write("id,text\n")
                file.writelines(f"p{number},scared {number}\n" for number in range(rows))
            command = [*COMMAND, "classify", "--threads", "1", folder / "posts.csv"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
        row(f"{rows:,}", f"{usage.ru_maxrss / 1000:.0f} MB")
