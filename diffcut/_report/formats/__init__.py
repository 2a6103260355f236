"""A document as terminal text, Markdown or HTML."""
