"""Listing against EnergyFlow and nauty's own programs, for undirected graphs without loops."""

import re
import subprocess
from statistics import median

from harness import agree, compare, in_energyflow, in_new_process, peer, report, run, timed

LISTED = "invdim.patterns(invdim.Graphs(directed=False, loops=False), {})"
REPEATS = 3


def energyflow() -> None:
    script = (
        "import time, energyflow\nstarted = time.perf_counter()\n"
        "generator = energyflow.Generator(dmax=9, gen_efms=False)\n"
        "print(time.perf_counter() - started, len(generator.specs))"
    )
    if printed := in_energyflow(script):
        runs = [printed, *(in_energyflow(script) for _ in range(REPEATS - 1))]
        seconds, count = median(float(text.split()[-2]) for text in runs), printed.split()[-1]
        code = f"assert sum(1 for k in range(10) for _ in {LISTED.format('k')}) == {count}"
        ours, _ = in_new_process(code, repeats=REPEATS)
        compare("all patterns up to degree 9", ours, seconds, least=20)


def nauty() -> None:
    if not peer("nauty-geng", "nauty"):
        return

    def pipelines(last_through_multig: int) -> int:
        lines = [
            f"nauty-geng -cq {n} {n - 1}:{last_through_multig} | nauty-multig -e12 -u"
            for n in range(2, last_through_multig + 2)
        ]
        if last_through_multig < 12:
            lines += [f"nauty-geng -cu {n} 12:12" for n in range(6, 14)]
        printed = subprocess.run("; ".join(lines), shell=True, capture_output=True, text=True)
        return sum(map(int, re.findall(r"(\d+) (?:multi)?graphs generated", printed.stderr)))

    listed = LISTED.format("12, connected=True")
    ours, memory = in_new_process(f"assert sum(1 for _ in {listed}) == 314595", repeats=REPEATS)
    for name, last in (("geng | multig", 12), ("the same, simple graphs bypassing multig", 11)):
        theirs, count = timed(lambda last=last: pipelines(last), REPEATS)
        agree(count, 314595)
        compare(f"connected patterns of degree 12, {name}", ours, theirs, least=1)
    report("peak memory", memory / 1e9, "GB", most=1)
    seconds, _ = in_new_process(f"for pattern in {listed}: str(pattern)", repeats=REPEATS)
    what = f"listed and written as text: {seconds:.3g} s against {ours:.3g} s for the listing"
    report(what, seconds / ours, "times", most=6)


if __name__ == "__main__":
    run(energyflow, nauty)
