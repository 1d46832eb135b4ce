"""Orders from the shop into the warehouse, and what is made of them."""

import logging

import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseOperator, BaseOperatorLink, Label, TaskGroup, task

log = logging.getLogger(__name__)

TODAY = pendulum.today("UTC")
ORDERS = Asset("warehouse.orders", uri="postgres://warehouse:5432/shop/public/orders")
CUSTOMERS = Asset("warehouse.customers", uri="postgres://warehouse:5432/shop/public/customers")
REVENUE = Asset("reports.revenue", uri="s3://reports/revenue.parquet")

DOC = """
# Daily sales

Loads yesterday's orders of each region into `warehouse.orders`. Finance reads the result at
**07:00 UTC**.

| If this fails | Do this |
|---|---|
| `extract.orders` | Check that the shop's replica is up, then clear the task |
| `transform.load_region` | Look for a new currency in the export |

```sql
SELECT region, sum(amount) FROM orders WHERE day = current_date - 1 GROUP BY region
```

See the [runbook](https://example.com/runbooks/daily-sales).
"""


class QueryPlanLink(BaseOperatorLink):
    name = "Query plan"

    def get_link(self, operator, *, ti_key):
        return f"https://example.com/plans/{ti_key.task_id}"


class WarehouseOperator(BaseOperator):
    template_fields = ("sql", "parameters")
    template_fields_renderers = {"sql": "sql", "parameters": "json"}
    operator_extra_links = (QueryPlanLink(),)

    def __init__(self, *, sql, parameters=None, **options):
        super().__init__(**options)
        self.sql, self.parameters = sql, parameters

    def execute(self, context):
        self.log.info("Running:\n%s", self.sql)
        return {"rows": 18_204, "scanned_mb": 312.5}


def to_euros(order, rates):
    return order["amount"] * rates[order["currency"]]


with DAG(
    "daily_sales",
    description="Loads each region's orders into the warehouse",
    doc_md=DOC,
    schedule="0 0 * * *",
    start_date=TODAY.subtract(days=13),
    catchup=True,
    tags=["sales", "warehouse", "tier-1"],
    default_args={"owner": "data-platform", "retries": 1, "retry_delay": 0},
):

    @task
    def create_staging():
        log.info("Created the schema staging_sales")

    @task
    def drop_staging():
        log.info("Dropped the schema staging_sales")

    @task(task_id="orders")
    def extract_orders(ti, logical_date):
        if logical_date.day % 5 == 0 and ti.try_number == 1:
            raise ConnectionResetError("The replica closed the connection after 41,000 rows")
        for page in range(1, 40):
            log.info("Read page %d of the orders: 500 rows", page)
        return ["americas", "emea", "apac"]

    @task(map_index_template="{{ task.op_kwargs['region'] }}", doc_md="Converts to **euros**.")
    def load_region(region, ti, logical_date):
        rates = {"EUR": 1.0, "USD": 0.92, "JPY": 0.0061}
        for batch in range(1, 60):
            log.info("Loaded batch %d of %s", batch, region)
        # It succeeds once it has been cleared.
        is_new = (TODAY - logical_date).days in (0, 6) and region == "apac" and ti.try_number <= 2
        if is_new:
            log.warning("The export has a column that the schema lacks: settlement_currency")
        return round(to_euros({"amount": 48_210.5, "currency": "SGD" if is_new else "USD"}, rates))

    @task.branch
    def is_week_over(logical_date):
        return "weekly_summary" if logical_date.isoweekday() == 1 else "no_summary"

    with TaskGroup("extract", tooltip="From the shop's replica") as extract:
        regions = extract_orders()
        BashOperator(
            task_id="refunds",
            bash_command='for part in 1 2 3; do\n  echo "refunds/{{ ds }}/$part.csv"\ndone',
        )
    with TaskGroup("transform") as transform:
        loaded = load_region.expand(region=regions)
        with TaskGroup("checks") as checks:
            EmptyOperator(task_id="no_duplicates")
            EmptyOperator(task_id="totals_match")
        loaded >> checks
    publish = WarehouseOperator(
        task_id="publish",
        sql="INSERT INTO orders\nSELECT * FROM staging_sales.orders\nWHERE day = '{{ ds }}'",
        parameters={"day": "{{ ds }}", "replace": True},
        outlets=[ORDERS],
    )
    setup, branch = create_staging(), is_week_over()
    setup >> extract >> transform >> Label("checks passed") >> publish >> branch
    publish >> drop_staging().as_teardown(setups=setup)
    branch >> Label("Monday") >> BashOperator(task_id="weekly_summary", bash_command="echo sent")
    branch >> Label("other days") >> EmptyOperator(task_id="no_summary")

with DAG(
    "customer_sync",
    description="Copies changed customers from the CRM",
    schedule="0 */6 * * *",
    start_date=TODAY.subtract(days=4),
    catchup=True,
    tags=["crm", "warehouse"],
    default_args={"owner": "data-platform"},
):
    BashOperator(task_id="download", bash_command="echo 1,204 changed") >> WarehouseOperator(
        task_id="merge", sql="CALL merge_customers('{{ ts }}')", outlets=[CUSTOMERS]
    )

with DAG(
    "revenue_report",
    description="Revenue by region and segment, once both tables are fresh",
    schedule=ORDERS & CUSTOMERS,
    tags=["sales", "reports"],
    default_args={"owner": "finance"},
):
    WarehouseOperator(
        task_id="aggregate",
        sql="SELECT region, segment, sum(amount)\nFROM orders JOIN customers USING (customer_id)\n"
        "GROUP BY 1, 2",
    ) >> BashOperator(task_id="upload", bash_command="echo uploaded", outlets=[REVENUE])

with DAG("refresh_dashboards", schedule=[REVENUE], tags=["reports"]):
    BashOperator(task_id="refresh", bash_command="echo refreshed")
