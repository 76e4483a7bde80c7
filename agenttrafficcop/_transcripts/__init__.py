"""Reading conversations. Each format's reader gives `entries`, and one function turns those into steps."""
