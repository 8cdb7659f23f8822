"""What the estimators share."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any, ClassVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator

from invdim.enumeration.pattern import convention_of
from invdim.errors import InvalidValueError, InvdimError
from invdim.features.samples import Samples
from invdim.limits import forcing
from invdim.spaces import Space
from invdim.validation import check_flag, check_integer


def seed_from(random_state: Any) -> int:
    """One integer from a seed, a generator of either kind, or None, which follows `np.random.seed`."""
    if random_state is None or random_state is np.random:
        return int(np.random.randint(2**31 - 1))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return check_integer("random_state", random_state)


class NotFittedError(InvdimError, exceptions.NotFittedError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def guarded(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"), forcing(check_flag("force", self.force)):
            return method(self, *args, **kwargs)

    return guarded


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that `save` can write.

    Every public method runs under `force`, and with NumPy's floating-point errors ignored, whatever
    the caller has set. So each must check that its results are finite, and warn through `warn`.
    """

    force: bool = False

    _stored: ClassVar[tuple[str, ...]]
    """All of the fitted state. These names are part of the file format."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if cls.__module__.startswith("invdim."):  # a user's own methods keep the user's settings
            for name, method in list(vars(cls).items()):
                if isfunction(method) and not name.startswith("_"):
                    setattr(cls, name, _guarded(method))
        super().__init_subclass__(**kwargs)

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._stored)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


class SpaceEstimator(Estimator):
    """An estimator whose samples are sets or graphs."""

    space: Space
    edge_attribute: str | None
    node_attribute: str

    def _read(self, X: Any, node_weights: Any = None, *, least: int = 0) -> Samples:
        names = self.edge_attribute, self.node_attribute
        samples = Samples(X, convention_of(self.space), names, node_weights)
        if len(samples) < least:
            raise InvalidValueError(
                f"X has {len(samples)} samples, but at least {least} are needed."
            )
        return samples
