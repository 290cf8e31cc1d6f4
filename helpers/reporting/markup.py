"""Text as safe HTML."""

import re
from html import escape


def marked(text: str) -> str:
    """Escaped text, with parameter names in backticks set as code.

    >>> marked("<b> is in `exclude`")
    '&lt;b&gt; is in <code>exclude</code>'
    """
    return re.sub(r"`([\w .-]+)`", r"<code>\1</code>", escape(text))
