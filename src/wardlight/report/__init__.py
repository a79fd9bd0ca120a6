"""Results as people read them: findings, figures, one HTML page and a CSV."""

from wardlight.report.context import Context
from wardlight.report.findings import Finding, Severity
from wardlight.report.report import Report
from wardlight.tables.writing import write_csv

__all__ = ["Context", "Finding", "Report", "Severity", "write_csv"]
