"""The least provider with which the demo can test and query connections to Postgres."""


def describe():
    hook = {"connection-type": "postgres", "hook-class-name": "demo_postgres.PostgresHook"}
    return {"connection-types": [hook]}
