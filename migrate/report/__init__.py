"""Results as terminal text, JSON, SARIF, patches and HTML."""
