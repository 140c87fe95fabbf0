"""A requirement in words."""

from edgebf.scenario.goals import Requirement


def bound_in_words(requirement: Requirement) -> str:
    """The bound as a phrase, such as "at most -27"."""
    upper = requirement.at_least is None
    return f"at most {requirement.at_most:g}" if upper else f"at least {requirement.at_least:g}"


def in_words(requirement: Requirement) -> str:
    """The requirement as a phrase, such as "worst sidelobe_db at most -27"."""
    return f"{requirement.statistic} {requirement.metric} {bound_in_words(requirement)}"
