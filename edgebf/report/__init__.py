"""The design review of one pass, as a single page that works offline."""

from edgebf.report.page import render_report

__all__ = ["render_report"]
