"""Column names: matching the user's spelling, and what a name says about its column."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from helpers.findings import UserError, suggest

_CODE_WORDS = {"id", "ids", "code", "key", "zip", "zipcode", "postcode", "uuid", "guid", "sku"}
_NUMBERED_THINGS = {"agent", "agency", "branch", "company", "merchant", "product", "shop", "store", "supplier"}
_PEOPLE = {"account", "applicant", "borrower", "client", "customer", "cust", "guest", "member", "patient", "user"}
_IDENTIFYING = {"id", "name", "number", "no", "nr", "key", "ref", "phone"}
_PERSONAL = {"email", "surname", "firstname", "lastname", "fullname", "ssn", "passport", "iban"}


@lru_cache(maxsize=2**15)
def name_key(name: str) -> str:
    """A name without what people vary when they retype it.

    >>> name_key(" Client ID") == name_key("client_id")
    True
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def words(name: str) -> list[str]:
    """The words of a name.

    >>> words("lastPaymentID_2")
    ['last', 'payment', 'id']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """The column called `name`, or the only one called so but for letter case, spaces and underscores."""
    columns = list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, columns: Iterable[str], parameter: str, file: str) -> str:
    """Like `match_column`, for a column that a parameter names and the file must have."""
    columns = list(columns)
    if (found := match_column(name, columns)) is None:
        raise UserError(f"`{parameter}` names the column {name!r}, which is not in {file}. {suggest(name, columns)}")
    return found


def named_like_code(name: str) -> bool:
    """Whether whole numbers under this name are labels rather than amounts."""
    parts = words(name)
    return bool(parts) and (parts[-1] in _CODE_WORDS or parts[0] == "id" or "".join(parts) in _NUMBERED_THINGS)


def named_like_date(name: str) -> bool:
    """Whether numbers under this name may be dates.

    >>> [named_like_date(name) for name in ("DueDate", "income_at_application", "paid_to_date", "last_update")]
    [True, False, False, False]
    """
    return words(name)[-1:] == ["date"] and words(name)[-2:-1] != ["to"]


def named_like_birth(name: str) -> bool:
    return bool(re.search(r"birth|\bborn\b|\bdob\b|geburt|naissance|nacimiento|nascimento", " ".join(words(name))))


def names_a_person(name: str) -> bool:
    """Whether the column identifies people, so that it is no feature and its values are never shown.

    >>> [names_a_person(name) for name in ("CustomerID", "guest name", "email", "customer_type", "Agent_ID")]
    [True, True, True, False, False]
    """
    parts = words(name)
    if "".join(parts) in _PERSONAL | _PEOPLE | {"name", "phone", "phonenumber", "emailaddress", "address"}:
        return True
    return bool(_PEOPLE & set(parts[:-1])) and parts[-1] in _IDENTIFYING | _PERSONAL
