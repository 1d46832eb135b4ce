"""Markup in every place that a page shows. Each piece names its place: </code><b id="pwned">."""

from airflow.sdk import DAG, Asset, BaseOperator, BaseOperatorLink, Label, Param, TaskGroup


def markup(place):
    return f'"><img id=pwned src=x onerror=alert(1)><script>alert(1)</script>{place}'


class ScriptLink(BaseOperatorLink):
    name = "A script"

    def get_link(self, operator, *, ti_key):
        return "javascript:alert(1)"


class NamedLink(BaseOperatorLink):
    name = markup("link")

    def get_link(self, operator, *, ti_key):
        return f"https://example.com/{markup('address')}"


class Hostile(BaseOperator):
    template_fields = ("sql",)
    template_fields_renderers = {"sql": "sql"}
    operator_extra_links = (ScriptLink(), NamedLink())

    def __init__(self, *, fails=False, **options):
        super().__init__(**options)
        self.sql, self.fails = markup("field") + " {{ run_id }}", fails

    def execute(self, context):
        print(markup("log"))
        print("\x1b]8;;javascript:alert(1)\x1b\\a terminal's link\x1b]8;;\x1b\\")
        context["ti"].xcom_push(markup("key"), "=1+1")
        if self.fails:
            raise ValueError(markup("error"))
        return markup("xcom")


with DAG(
    "hostile",
    dag_display_name=markup("name"),
    description=markup("description"),
    doc_md=f"{markup('doc')}\n\n[a link](javascript:alert(1)) ![a picture](javascript:alert(1))\n\n"
    "<iframe id=pwned src=/></iframe>",
    tags=[markup("tag")],
    owner_links={markup("owner"): "javascript:alert(1)"},
    default_args={"owner": markup("owner")},
    params={
        "text": Param(markup("param"), type="string", title=markup("title")),
        "other": Param("x", description_md=markup("help")),
    },
):
    with TaskGroup("group", tooltip=markup("tooltip"), group_display_name=markup("group")):
        first = Hostile(task_id="first", outlets=[Asset(markup("asset"), uri="hostile")])
    last = Hostile(task_id="last", fails=True, doc_md=markup("task doc"))
    first >> Label(markup("label")) >> last
