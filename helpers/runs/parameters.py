"""One typed model per study: the only definition of its parameters. Importing this is quick."""

import codecs
import datetime as dt
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from helpers.data.public import PUBLIC, locate
from helpers.findings import UserError, listing, suggest


def _as_text(value: Any) -> Any:
    """papermill turns `2024` into a number and `true` into a boolean; a name or a label is text again here."""
    return str(value) if isinstance(value, bool | int | float | Path | dt.date) else value


def _unpacked(value: Any) -> Any:
    """A list or mapping that was typed on a command line as `[a, b]` or `{a: b}`."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return parse_yaml(value)
        except yaml.YAMLError as error:
            raise ValueError("is not a valid list or mapping") from error
    return value


def _as_list(value: Any) -> Any:
    value = _unpacked(value)
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_day(value: Any) -> Any:
    """Dates as ISO text only: pydantic alone would read 20170427 as seconds since 1970."""
    try:
        return dt.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise ValueError("must be a date written as 2024-01-31") from None


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Day = Annotated[dt.date, BeforeValidator(_as_day)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**30)]
Days = Annotated[int, Field(ge=0, le=3650)]
Unpacked = BeforeValidator(_unpacked)


class Budget(NamedTuple):
    """How much work a study does: trees in a booster, trials in a search and rows in a sweep."""

    trees: int
    trials: int
    rows: int


BUDGETS = {"quick": Budget(160, 12, 10_000), "standard": Budget(400, 60, 25_000), "thorough": Budget(800, 150, 100_000)}
TABLES, FRAME = ("data", "score_data"), "a DataFrame"
COUNTED_DATES = ("excel", "unix_seconds", "unix_milliseconds", "sas", "sas_seconds", "unix_days")
_ARGUMENTS = {"sum": (2, 99), "product": (2, 99), "count": (1, 99)} | dict.fromkeys(
    ["difference", "ratio", "equal", "days_before"], (2, 2)
)


def about(text: str, default: Any = None) -> Any:
    return Field(default=default, description=text)


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    study: ClassVar[str]
    summary: ClassVar[str]
    required: ClassVar[tuple[str, ...]]
    common: ClassVar[str]  # Those that the notebook's first cell shows.

    data: Text | None = about("A file, a public data set's name, a DataFrame, or unset for the built-in example.")
    output_dir: Text | None = about("The run's folder. Unset: runs/STUDY.")
    seed: Seed = about("Seeds every random choice.", 0)
    budget: Literal["quick", "standard", "thorough"] | None = about(
        "quick, standard or thorough. Unset: quick on the built-in example, else standard."
    )
    sheet: Text | None = about("The sheet of a workbook that has several.")
    date_format: Text | None = about(
        f"Such as %d/%m/%Y, where dates can be read in two ways. For counts: {', '.join(COUNTED_DATES)}."
    )
    decimal: Literal[".", ","] | None = about("The decimal mark, where numbers can be read in two ways.")
    encoding: Text | None = about("Such as cp1252, where a text file's encoding is not recognised.")
    where: Annotated[dict[Text, Texts], Unpacked] = about(
        "Keeps the rows of `data` that match, as {column: value or list}.", {}
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("is not a known encoding") from None

    @field_validator("date_format")
    @classmethod
    def _whole_date(cls, form: str | None) -> str | None:
        if form is None or form.lower() in COUNTED_DATES:
            return form and form.lower()
        try:
            if dt.datetime.strptime(dt.datetime(2021, 11, 23, tzinfo=dt.UTC).strftime(form), form).year == 2021:
                return form
        except Exception:  # strptime raises re.error, too, for a code that is repeated.
            pass
        raise ValueError(
            f"must be written in strftime codes, such as %d/%m/%Y, or be one of {', '.join(COUNTED_DATES)}"
        )

    @model_validator(mode="after")
    def _names_key_columns(self) -> Self:
        if self.data is not None and (absent := [name for name in self.required if not getattr(self, name)]):
            raise ValueError(f"With your own `data`, also set {listing(f'`{name}`' for name in absent)}.")
        return self

    @property
    def effort(self) -> Budget:
        return BUDGETS[self.budget or ("quick" if self.data is None else "standard")]

    @property
    def folder(self) -> Path:
        return Path(self.output_dir or f"runs/{self.study}").expanduser()

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """These parameters, with an example's own wherever the user set none."""
        return self.model_validate({**defaults, **self.model_dump(exclude_unset=True, exclude_none=True)})


class Classification(Parameters):
    required = ("target",)

    target: Text | None = about("The outcome column.")
    positive_label: Texts | None = about(
        "The value or values that are the event. Not needed for 0/1, true/false or yes/no."
    )
    negative_label: Texts | None = about(
        "The value or values that are no event, if the target holds several besides the event. Others are still open."
    )
    score_data: Text | None = about("The file or DataFrame to score.")
    score_from: Day | None = about("A date from which the rows of `data` are scored and not learned from.")
    id_column: Text | None = about("The key that scores.csv repeats. Never a feature.")
    score_column: Text = about("The name of the probability in scores.csv.", "probability")
    date_column: Texts | None = about("The row's date: one column, or a list of year, month and day.")
    group_column: Text | None = about("The column whose levels may be new. Always categorical, never a LEAK.")
    entity_column: Text | None = about(
        "Who a row is about. As many of a fold's rows return as of the rows to score. Never a feature."
    )
    label_delay_days: Days = about("How long after its date a row's outcome is known.", 0)
    late_columns: Texts = about(
        "Columns that may be recorded after the decision. The score without them is also given.", []
    )
    exclude: Texts = about("Columns to leave out.", [])
    keep: Texts = about("Columns to use despite a LEAK finding.", [])
    categorical: Texts = about("Columns to treat as labels although they hold numbers.", [])
    derived: Annotated[dict[Text, dict[str, Annotated[list[Text], BeforeValidator(_as_list)]]], Unpacked] = about(
        f"Columns to compute, as {{name: {{operation: [columns]}}}}, by {listing(_ARGUMENTS, 9)}.", {}
    )
    caps: Annotated[dict[Text, tuple[float | None, float | None]], Unpacked] = about(
        "Limits to clip numbers to, as {column: [low, high]}.", {}
    )
    aliases: Annotated[dict[Text, dict[Text, Text]], Unpacked] = about("Labels to rename, as {column: {old: new}}.", {})

    @field_validator("derived")
    @classmethod
    def _known_operations(cls, derived: dict[str, dict[str, list[str]]]) -> dict[str, dict[str, list[str]]]:
        for name, recipe in derived.items():
            if len(recipe) != 1:
                raise ValueError(f"needs exactly one operation for {name!r}")
            ((operation, arguments),) = recipe.items()
            if operation not in _ARGUMENTS:
                raise ValueError(f"has the unknown operation {operation!r}. {suggest(operation, _ARGUMENTS)}")
            fewest, most = _ARGUMENTS[operation]
            if not fewest <= len(arguments) <= most:
                raise ValueError(f"needs {fewest}{'' if fewest == most else ' or more'} values for {name!r}")
        return derived

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.score_data and self.score_from:
            raise ValueError("Set `score_data` or `score_from`, not both.")
        if self.date_column is not None and len(self.date_column) not in (1, 3):
            raise ValueError("`date_column` is one column, or three: year, month and day.")
        if self.data and not self.date_column and (self.score_from or self.label_delay_days):
            raise ValueError("`score_from` and `label_delay_days` need a `date_column`.")
        if self.entity_column and self.entity_column == self.group_column:
            raise ValueError(
                "`entity_column` is never a feature and `group_column` is one: name the column in only one."
            )
        if self.score_column == (self.id_column or "row"):
            raise ValueError("`score_column` must differ from the id's name.")
        for name, (low, high) in self.caps.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"`caps` for {name!r} must be [low, high], in that order.")
        return self


class CancellationRisk(Classification):
    study = "cancellation_risk"
    summary = "Cancellations, churn and no-shows under drift."
    common = "data target positive_label date_column id_column score_data exclude false_alarm_cost miss_cost"

    false_alarm_cost: Positive = about("The cost of acting on a row that would not have been an event.", 1.0)
    miss_cost: Positive = about("The cost of not acting on an event.", 1.0)


class UnseenCategories(Classification):
    study = "unseen_categories"
    summary = "Scoring rows whose store, agent or subject training never saw."
    common = "data target positive_label group_column id_column score_data exclude"

    unseen_share: Annotated[float, Field(ge=0, le=1)] | None = about(
        "The share of scored rows with a new level. Unset: measured in the rows to score, or 0.5."
    )
    storage: Text | None = about(
        "A database address or SQLite file in which the search is kept, to resume or share it."
    )


class CustomerValue(Parameters):
    study = "customer_value"
    summary = "Each customer's spend in the next 90 days, from order lines."
    required = ("customer_column", "date_column")
    common = "data customer_column date_column amount_column order_column as_of horizon_days currency"

    customer_column: Text | None = about("The customer's id.")
    date_column: Text | None = about("The line's date.")
    amount_column: Text | None = about("The line's amount, negative for a return. Or name the next two.")
    quantity_column: Text | None = about("The number of units.")
    price_column: Text | None = about("The price of one unit.")
    order_column: Text | None = about("The order's number. Optional.")
    product_column: Text | None = about("The product's code. Optional.")
    as_of: Day | None = about("The forecast's first day. Unset: the day after the last sale.")
    horizon_days: Annotated[int, Field(ge=1, le=3650)] = about("How many days to forecast.", 90)
    exclude_products: Texts = about("Products that are no purchases, such as postage and fees.", [])
    keep_repeated_lines: bool = about("Keep identical lines although there is an order column.", False)
    amount_per: Literal["line", "order"] | None = about(
        "line, or order if each line carries its order's total. Unset: line, unless the log looks otherwise."
    )
    refunds: Annotated[dict[Text, Texts], Unpacked] | None = about(
        "The lines that are money paid back whatever their sign, as {column: value or list}; {} if there are none."
    )
    anonymous_customers: Texts | None = about(
        "Ids that stand for many buyers, such as GUEST; [] if there are none. Unset: found by their many lines."
    )
    currency: Annotated[str, Field(max_length=5)] = about("The symbol of the one currency that the amounts are in.", "")
    engine: Literal["duckdb", "spark"] = about("What runs the feature query: duckdb or spark.", "duckdb")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data and not (self.amount_column or (self.quantity_column and self.price_column)):
            raise ValueError("Set `amount_column`, or both `quantity_column` and `price_column`.")
        if self.amount_column and self.price_column:
            raise ValueError("Set `amount_column` or `price_column`, not both.")
        if self.amount_per == "order" and self.price_column:
            raise ValueError("`amount_per` is for an `amount_column`.")
        if self.exclude_products and not self.product_column:
            raise ValueError("`exclude_products` needs a `product_column`.")
        return self


class ImbalanceProtocol(Classification):
    study = "imbalance_protocol"
    summary = "Whether class weights, resampling or focal loss help with rare outcomes in credit and fraud."
    common = "scenario data target positive_label date_column id_column label_delay_days score_data exclude"

    scenario: Literal["credit", "fraud"] = about(
        "credit or fraud: the built-in example, the in-time split and the default metric.", "credit"
    )
    prevalence: Annotated[float, Field(gt=0, lt=0.5)] | None = about(
        "The simulator's rate of events. Unset: 0.04 for credit, 0.02 for fraud."
    )
    simulated_rows: Annotated[int, Field(ge=1_000, le=2_000_000)] = about("The simulator's number of rows.", 100_000)
    hypothesis: Text | None = about(
        "The hypothesis in your words. What is tested is `challenger` against no rebalancing."
    )
    challenger: Literal["best", "weights", "sampler", "focal"] = about(
        "The arm under test: weights, sampler, focal, or the best of them on validation.", "best"
    )
    estimand: Text | None = about("What is being estimated, in your words.")
    population: Text | None = about("Whom the result is about, in your words.")
    horizon: Text | None = about("How long an outcome is followed, in your words.")
    event_definition: Text | None = about("What counts as an event, in your words.")
    cure_definition: Text | None = about("How an event that is put right counts, in your words.")
    maturity_definition: Text | None = about("When an outcome is final, in your words. `label_delay_days` enforces it.")
    primary_metric: Literal["roc_auc", "pr_auc", "ks", "recall_at_fpr"] | None = about(
        "roc_auc, pr_auc, ks or recall_at_fpr. Unset: pr_auc for credit, recall_at_fpr for fraud."
    )
    minimum_effect: Share = about("The smallest gain in the primary metric that matters.", 0.01)
    fpr_cap: Share = about("The false-positive rate at which recall is read.", 0.05)
    false_alarm_cost: Positive = about("The cost of flagging a good row, per unit of exposure if there is one.", 1.0)
    miss_cost: Positive = about("The cost of passing an event, likewise.", 5.0)
    daily_capacity: Positive | None = about("How many rows can be reviewed in a day.")
    capacity_share: Share | None = about("The share of rows that can be reviewed, for a table without dates.")
    true_prevalence: Share | None = about("The population's rate of events, if the table is a sample with another.")
    seeds: Annotated[list[Seed], BeforeValidator(_as_list), Field(min_length=1, max_length=20)] | None = about(
        "The seeds that every boosted arm is fitted with. Unset: three, from `seed`."
    )
    out_of_time_from: Day | None = about("The out-of-time cohort's first day. Unset: the latest fifth of mature rows.")
    observed_until: Day | None = about(
        "The day up to which outcomes were recorded. Unset: the latest date in the table."
    )
    rebalance_ratio: Annotated[float, Field(gt=0, le=1)] = about(
        "Events to each other row, after weighting or sampling.", 1.0
    )
    sampler: Literal["auto", "smote", "undersample"] = about(
        "smote, undersample, or auto to choose by the number of events.", "auto"
    )
    focal_gamma: Annotated[float, Field(ge=0, le=10)] = about("How strongly focal loss discounts easy rows.", 2.0)
    approval_column: Text | None = about("Whether the application was approved. Turns on reject inference.")
    booked_column: Text | None = about("Whether the approved loan was taken up.")
    random_approval_column: Text | None = about("Whether it was approved at random, against the policy.")
    exposure_column: Text | None = about("The amount at stake in each row.")
    bad_kind_column: Text | None = about("The kind of bad outcome. Never a feature.")
    segment_columns: Texts = about("Columns by which stability is declared to matter.", [])
    min_approval_rate: Annotated[float, Field(ge=0, le=1)] = about(
        "Guardrail: the lowest share of rows left unflagged.", 0.5
    )
    max_bad_rate_gap: Positive = about(
        "Guardrail: how far the observed bad rate may exceed the expected one, as a share of it.", 0.5
    )
    max_psi: Positive = about("Guardrail: the largest shift of the scores since validation.", 0.25)

    @model_validator(mode="after")
    def _dated(self) -> Self:
        needing = [name for name in ("daily_capacity", "out_of_time_from", "observed_until") if getattr(self, name)]
        if self.data and needing and not self.date_column:
            raise ValueError(f"`{needing[0]}` needs a `date_column`.")
        if self.data and self.prevalence:
            raise ValueError(
                "`prevalence` is for the simulator. For a sampled table of your own, set `true_prevalence`."
            )
        return self

    @property
    def metric(self) -> str:
        return self.primary_metric or ("recall_at_fpr" if self.scenario == "fraud" else "pr_auc")

    @property
    def all_seeds(self) -> list[int]:
        return self.seeds or [self.seed + number for number in range(3)]


STUDIES: dict[str, type[Parameters]] = {
    model.study: model for model in (CancellationRisk, UnseenCategories, CustomerValue, ImbalanceProtocol)
}


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the model to type, so that `NO` stays Norway and `007` keeps its zeros."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _TextLoader)


def read_parameter_file(path: Path) -> dict[str, Any]:
    try:
        values = parse_yaml(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"The parameter file {path} cannot be read: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise UserError(f"The parameter file {path} must hold lines of `name: value`.")
    return values


def model_of(study: str) -> type[Parameters]:
    if study not in STUDIES:
        raise UserError(f"There is no study {study!r}. {suggest(study, STUDIES)}")
    return STUDIES[study]


def is_frame(value: Any) -> bool:
    """Without importing pandas, which a DataFrame's owner has done already."""
    return any(kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas") for kind in type(value).__mro__)


def changed_from_defaults(study: str, said: Mapping[str, Any]) -> dict[str, Any]:
    """A first cell shows the defaults. A line that still says one sets nothing, so an example keeps its own value."""
    fields = model_of(study).model_fields
    return {
        name: value
        for name, value in said.items()
        if name not in fields or not isinstance(value, str | int | float | list | dict) or value != fields[name].default
    }


def check(study: str, values: Mapping[str, Any]) -> Any:
    """The study's typed parameters, or an error that names each mistake. None means unset."""
    model = model_of(study)
    values = {name: FRAME if name in TABLES and is_frame(value) else value for name, value in values.items()}
    if unknown := [str(name) for name in values if name not in model.model_fields]:
        raise UserError(
            "\n".join(f"{study} has no parameter `{name}`. {suggest(name, model.model_fields)}" for name in unknown)
        )
    try:
        return model.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        raise UserError("\n".join(map(_explain, error.errors()))) from None


def check_files(parameters: Parameters) -> None:
    """Refuse a file that is not there, without reading or downloading anything.

    Spark may know a name that is no file.
    """
    for name in TABLES:
        named = getattr(parameters, name, None)
        if (
            named
            and named not in (*PUBLIC, FRAME)
            and getattr(parameters, "engine", "") != "spark"
            and not locate(named).exists()
        ):
            beside = [str(path) for path in islice(Path(named).expanduser().parent.glob("*.*"), 1_000)]
            searched = Path(named).expanduser().absolute().parent
            raise UserError(
                f"`{name}` names {named!r}, which is not in {searched}. {suggest(named, [*PUBLIC, *beside])}"
            )


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if not problem["loc"]:
        return message
    if problem["type"] == "literal_error":
        options = problem["ctx"]["expected"].split("'")[1::2]
        message = f"is not an option. {suggest(str(problem['input']), options)}"
    given = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
    return f"`{'.'.join(map(str, problem['loc']))}`{given} {message}{'' if message[-1] in '.?' else '.'}"
