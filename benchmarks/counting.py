"""Counts, computed afresh, against PARI/GP and GAP. Peers are timed without their start-up."""

import json
import sys

from harness import HERE, agree, compare, in_new_process, output_of, peer, report, run, timed

from invdim import Graphs, Sets, dimensions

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
    run(graphs, sets, size_six, degree_100, start_up)
