"""One adapter per framework. Each imports its framework, so this package imports none of them."""
