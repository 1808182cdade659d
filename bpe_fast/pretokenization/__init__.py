"""Cut text into pieces: the stretches, such as words, that no token may cross.

`patterns` defines the pre-tokenizers. Each is a regular expression, followed by any refining
`steps`, such as `markers`, `boundaries`, a rule for `enclitics` or one of a user's `segmenters`.
`automaton` and `scan_table` turn a pattern into a table, and `scanner` runs that table over text.
"""
