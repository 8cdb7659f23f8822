"""Rough seconds on one core, and bytes, for a fit and a prediction."""

from invdim.attention.levenberg_marquardt import n_parameters
from invdim.attention.multistart import searched_rows


def cost_of_fit(
    rows: int, pairs: int, dim: int, parameters: int, coefficients: int
) -> tuple[float, float]:
    """`parameters` of the matrix are searched for, and the link may have scheduled `coefficients`."""

    def steps(count: int, most_rows: int, parameters: int) -> float:
        products = min(parameters**2 / 2, 50 * dim**2) + 5 * dim**2
        once = pairs * (1.5e-7 + 1e-9 * dim) + rows * (5e-7 + 1e-10 * products)
        return count * (once * min(1, most_rows / rows) + 1e-9 * dim**3)

    head = n_parameters(dim, min(dim, 2))
    seconds = steps(8, rows, 0) + steps(20, searched_rows(head), head)
    if parameters:
        seconds += steps(100, searched_rows(parameters), parameters) + steps(15, rows, parameters)
    seconds += 1e-10 * coefficients**2 * (rows + coefficients)
    columns = max(coefficients, 131) + 8 * dim
    return seconds, 8.0 * (25 * pairs + columns * rows + 4 * coefficients**2 + 20 * dim**2)


def cost_of_prediction(rows: int, pairs: int, dim: int) -> tuple[float, float]:
    """Pairs are taken a few at a time, so only the rows need memory."""
    return pairs * (4e-8 + 1e-10 * dim) + 1e-10 * rows * dim**2, 16.0 * rows
