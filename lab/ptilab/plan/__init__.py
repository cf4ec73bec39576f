"""From options and TOML files to a plan."""
