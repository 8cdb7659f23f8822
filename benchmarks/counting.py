"""Counts, computed afresh, against PARI/GP and GAP. Peers are timed without their start-up."""

import json
import sys
from functools import partial
from operator import mul

from harness import HERE, agree, compare, in_new_process, output_of, peer, report, run, timed

from invdim import Graphs, Hypergraphs, Sets, dimensions, molien_series

GP = ["gp", "-q", "-f", "-s", "2G"]


def _in_pari(definitions: str, expression: str) -> tuple[float, list[int]]:
    script = f"{definitions}\ngettime(); v = {expression}; print(gettime()); print(v)\n"
    milliseconds, values = output_of(GP, script).split("\n", 1)
    return int(milliseconds) / 1000, json.loads(values)


def molien_in_gap(size: int, max_degree: int) -> tuple[float, list[int]]:
    """The seconds that GAP takes for the Molien series of the paper's graphs, and its start."""
    script = f"""
        group := SymmetricGroup({size});; started := Runtime();;
        character := PermutationCharacter(group, Tuples([1..{size}], 2), OnTuples);;
        series := MolienSeries(character);;
        Print(Runtime() - started, "\\n");
        Print(List([0..{max_degree}], k -> ValueMolienSeries(series, k)), "\\n"); QUIT;
    """
    milliseconds, values = output_of(["gap", "-q", "-b", "-o", "8g"], script).split("\n", 1)
    return int(milliseconds) / 1000, json.loads(values.replace("\\\n", ""))


def graphs() -> None:
    if peer("gp", "pari-gp"):
        ours, counts = timed(lambda: dimensions(Graphs(), 35, cache=False))
        theirs, expected = _in_pari((HERE / "partition_sum.gp").read_text(), "counts(35)")
        agree(counts, expected)
        compare("Graphs() to degree 35, PARI's sum over partitions", ours, theirs, least=200)


def sets() -> None:
    if peer("gp", "pari-gp"):
        ours, counts = timed(lambda: dimensions(Sets(2), 10000, cache=False))
        logarithm = "Ser(vector(10001, j, if(j > 1, (sigma(j - 1, 2) + sigma(j - 1)) / (j - 1))))"
        theirs, expected = _in_pari("", f"Vec(exp({logarithm}))")
        agree(counts, expected)
        compare("Sets(2) to degree 10000, PARI's series exponential", ours, theirs, least=5)


def size_six() -> None:
    if peer("gap", "gap"):
        ours, counts = timed(lambda: dimensions(Graphs(), 50, size=6, cache=False))
        theirs, expected = molien_in_gap(6, 50)
        agree(counts, expected)
        compare("Graphs() at size 6 to degree 50, GAP's MolienSeries", ours, theirs, least=1000)


def closed_form() -> None:
    if peer("gap", "gap"):
        import sympy

        def afresh() -> sympy.Expr:
            sympy.core.cache.clear_cache()
            return molien_series(Graphs(), size=6, cache=False)

        ours, series = timed(afresh)
        theirs, expected = molien_in_gap(6, 50)
        above, below = (sympy.Poly(part).all_coeffs()[::-1] for part in sympy.fraction(series))
        agree([sum(map(mul, expected[k::-1], below)) for k in range(51)], above[:51])
        compare(
            "the closed form of Graphs() at size 6, GAP's MolienSeries", ours, theirs, least=100
        )


def other_spaces() -> None:
    edges = {"directed": False, "loops": False}
    base, _ = timed(lambda: dimensions(Graphs(**edges), 70, cache=False))
    for space, degree in ((Graphs(**edges, binary=True), 60), (Hypergraphs(3, **edges), 40)):
        ours, _ = timed(partial(dimensions, space, degree, cache=False))
        compare(f"{space} to degree {degree}, multigraphs to degree 70", ours, base, least=1)


def degree_100() -> None:
    for space in (Graphs(), Graphs(directed=False, loops=False)):
        seconds, peak = in_new_process(f"invdim.dimensions(invdim.{space}, 100, cache=False)")
        report(f"{space} to degree 100 in {seconds:.3g} s, peak", peak / 1e9, "GB", most=2)


def start_up() -> None:
    command = [sys.executable, "-m", "invdim", "table", "graphs", "--max-degree", "100"]
    ours, _ = timed(lambda: output_of(command), 15)
    numpy, _ = timed(lambda: output_of([sys.executable, "-c", "import numpy"]), 15)
    report(f"a shipped table in {ours:.3g} s", ours / numpy, "times importing NumPy", most=2)


if __name__ == "__main__":
    run(graphs, sets, size_six, closed_form, other_spaces, degree_100, start_up)
