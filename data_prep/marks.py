"""Marks that carry structure through running text. They are noncharacters, which Unicode sets aside
for such private use. tei_text.xsl has the same ones."""

UNKNOWN_ENTITY = "\ufdd0"  # on both sides of an entity's name
VERSE_END = "\ufdd1"  # a line end that a hyphenated word may cross
LINE_END = "\ufdd2"
NO_BREAK = "\ufdd3"  # a word goes on across the white space around it
MARK = "\ufdd4"  # on both sides of an event, such as `language grc` or `dropped notes 12`
