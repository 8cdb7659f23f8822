"""Listing against EnergyFlow and nauty's own programs, for undirected graphs without loops."""

import re
import subprocess

from harness import agree, compare, in_energyflow, in_new_process, peer, report, run, timed

LISTED = "invdim.patterns(invdim.Graphs(directed=False, loops=False), {})"


def energyflow() -> None:
    printed = in_energyflow(
        "import time, energyflow\nstarted = time.perf_counter()\n"
        "generator = energyflow.Generator(dmax=9, gen_efms=False)\n"
        "print(time.perf_counter() - started, len(generator.specs))"
    )
    if printed:
        seconds, count = printed.split()[-2:]
        code = f"assert sum(1 for k in range(10) for _ in {LISTED.format('k')}) == {count}"
        compare("all patterns up to degree 9", in_new_process(code)[0], float(seconds), least=20)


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
    ours, memory = in_new_process(f"assert sum(1 for _ in {listed}) == 314595")
    for name, last in (("geng | multig", 12), ("the same, simple graphs bypassing multig", 11)):
        theirs, count = timed(lambda last=last: pipelines(last), 1)
        agree(count, 314595)
        compare(f"connected patterns of degree 12, {name}", ours, theirs, least=1 / 3)
    report("peak memory", memory / 1e9, "GB", most=1)
    seconds, _ = in_new_process(f"for pattern in {listed}: str(pattern)")
    report("with every pattern labelled and written as text", seconds, "s")


if __name__ == "__main__":
    run(energyflow, nauty)
