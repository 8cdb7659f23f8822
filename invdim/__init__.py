"""Count, list and fit the permutation-invariant polynomial features of sets and graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

if TYPE_CHECKING:
    from invdim.asymptotics.comparison import compare_asymptotics as compare_asymptotics
    from invdim.asymptotics.growth import critical_exponent as critical_exponent
    from invdim.asymptotics.growth import estimate_log_dimension as estimate_log_dimension
    from invdim.asymptotics.growth import growth_law as growth_law
    from invdim.counts.closed_forms import molien_series as molien_series
    from invdim.counts.queries import ambient_dimension as ambient_dimension
    from invdim.counts.queries import dimension as dimension
    from invdim.counts.queries import dimensions as dimensions
    from invdim.counts.queries import stable_size as stable_size
    from invdim.counts.tabulation import table as table
    from invdim.enumeration.pattern import Pattern as Pattern
    from invdim.enumeration.pattern import patterns as patterns
    from invdim.errors import InvdimError as InvdimError
    from invdim.errors import InvdimWarning as InvdimWarning
    from invdim.errors import LimitError as LimitError
    from invdim.estimators.attention import AttentionRegressor as AttentionRegressor
    from invdim.estimators.moments import InvariantMoments as InvariantMoments
    from invdim.estimators.saving import load as load
    from invdim.estimators.saving import save as save
    from invdim.estimators.score_matching import ScoreMatching as ScoreMatching
    from invdim.estimators.transformer import InvariantFeatures as InvariantFeatures
    from invdim.plots.gallery import plot_patterns as plot_patterns
    from invdim.plots.theory import plot_growth as plot_growth
    from invdim.plots.theory import plot_regimes as plot_regimes
    from invdim.plots.theory import plot_risk as plot_risk
    from invdim.plots.theory import plot_tradeoff as plot_tradeoff
    from invdim.rates.attention import AttentionRate as AttentionRate
    from invdim.rates.attention import attention_rate as attention_rate
    from invdim.rates.cutoffs import Cutoff as Cutoff
    from invdim.rates.cutoffs import cutoff_steps as cutoff_steps
    from invdim.rates.cutoffs import optimal_cutoff as optimal_cutoff
    from invdim.rates.cutoffs import sample_complexity as sample_complexity
    from invdim.rates.regimes import Regime as Regime
    from invdim.rates.regimes import regime as regime
    from invdim.rates.sources import AlgebraicDecay as AlgebraicDecay
    from invdim.rates.sources import ExponentialDecay as ExponentialDecay
    from invdim.report.table import Table as Table
    from invdim.spaces import Equivariant as Equivariant
    from invdim.spaces import Graphs as Graphs
    from invdim.spaces import GroupAction as GroupAction
    from invdim.spaces import Hypergraphs as Hypergraphs
    from invdim.spaces import PointClouds as PointClouds
    from invdim.spaces import Sets as Sets

# Names load on first use, so that printing a table never waits for scikit-learn.
_PUBLIC = {
    "errors": ["InvdimError", "InvdimWarning", "LimitError"],
    "spaces": ["Equivariant", "Graphs", "GroupAction", "Hypergraphs", "PointClouds", "Sets"],
    "counts.queries": ["ambient_dimension", "dimension", "dimensions", "stable_size"],
    "report.table": ["Table"],
    "counts.tabulation": ["table"],
    "counts.closed_forms": ["molien_series"],
    "asymptotics.growth": ["critical_exponent", "estimate_log_dimension", "growth_law"],
    "asymptotics.comparison": ["compare_asymptotics"],
    "rates.sources": ["AlgebraicDecay", "ExponentialDecay"],
    "rates.cutoffs": ["Cutoff", "cutoff_steps", "optimal_cutoff", "sample_complexity"],
    "rates.regimes": ["Regime", "regime"],
    "plots.theory": ["plot_growth", "plot_regimes", "plot_risk", "plot_tradeoff"],
    "enumeration.pattern": ["Pattern", "patterns"],
    "plots.gallery": ["plot_patterns"],
    "estimators.transformer": ["InvariantFeatures"],
    "estimators.moments": ["InvariantMoments"],
    "estimators.score_matching": ["ScoreMatching"],
    "estimators.saving": ["load", "save"],
    "estimators.attention": ["AttentionRegressor"],
    "rates.attention": ["AttentionRate", "attention_rate"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # type checkers should report unknown names

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'invdim' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"invdim.{_HOMES[name]}"), name)
        return value
