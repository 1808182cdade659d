"""The Jinja templates of the pages, and of the paragraph on a study's method."""
