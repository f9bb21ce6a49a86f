"""The parts of a post that are not its words."""

import re

# A link ends at a closing bracket or quote, so that a word joined to it is kept.
LINK = re.compile(
    r"(?:https?://|\bwww\.|\bpic\.twitter\.com/)[!#-(*-;=?-\\^-~]*|<url>", re.IGNORECASE
)
# A handle is in ASCII, so it ends where a script with no spaces goes on.
MENTION = re.compile(r"(?<![\w.])@\w[\w.@-]*:?|(?<![\w/])/?u/[\w-]+|<user>|\[NAME\]", re.ASCII)
