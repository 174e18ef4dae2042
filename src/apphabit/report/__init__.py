"""The report: one HTML file about one person or a whole study, which opens with no network."""

from apphabit.report.writing import Report, write_report

__all__ = ["Report", "write_report"]
