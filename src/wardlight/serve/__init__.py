"""The prediction service. `log` and `schema` import no web library."""
