"""Listing against EnergyFlow and nauty's own programs, for undirected graphs without loops."""

import re
import subprocess

from harness import agree, compare, in_energyflow, in_new_process, in_turn, peer, report, run, timed

LISTED = "invdim.patterns(invdim.Graphs(directed=False, loops=False), {})"


def energyflow() -> None:
    script = (
        "import time, energyflow\nstarted = time.perf_counter()\n"
        "generator = energyflow.Generator(dmax=9, gen_efms=False)\n"
        "print(time.perf_counter() - started, len(generator.specs))"
    )
    if not (printed := in_energyflow(script)):
        return
    code = (
        f"assert sum(1 for k in range(10) for _ in {LISTED.format('k')}) == {printed.split()[-1]}"
    )
    (ours, _), (theirs, _) = in_turn(
        lambda: in_new_process(code, 1),
        lambda: [float(in_energyflow(script).split()[-2])],
        own_time=True,
    )
    compare("all patterns up to degree 9", ours, theirs, least=20)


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
    (ours, (_, memory)), (best, (_, count)), (text, _) = in_turn(
        lambda: in_new_process(f"assert sum(1 for _ in {listed}) == 314595", 1),
        lambda: timed(lambda: pipelines(11), 1),
        lambda: in_new_process(f"for pattern in {listed}: str(pattern)", 1),
        repeats=5,
        own_time=True,
    )
    plain, plain_count = timed(lambda: pipelines(12))
    agree((count, plain_count), (314595, 314595))
    compare("connected patterns of degree 12, geng | multig", ours, plain, least=1)
    compare("the same, simple graphs bypassing multig", ours, best, least=1)
    report("peak memory", memory / 1e9, "GB", most=1)
    what = f"listed and written as text: {text:.3g} s against {ours:.3g} s for the listing alone"
    report(what, text / ours, "times", most=6)


if __name__ == "__main__":
    run(energyflow, nauty)
