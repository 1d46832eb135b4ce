from contextlib import closing

import psycopg2
from airflow.sdk import BaseHook


class PostgresHook(BaseHook):
    conn_name_attr = "conn_id"

    def __init__(self, conn_id):
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self):
        found = self.get_connection(self.conn_id)
        place = {"host": found.host, "port": found.port, "dbname": found.schema}
        return psycopg2.connect(user=found.login, password=found.password, **place)

    def get_autocommit(self, connection):
        return connection.autocommit

    def get_records(self, sql):
        with closing(self.get_conn()) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def test_connection(self):
        return True, f"Signed in as {self.get_records('SELECT current_user')[0][0]}."
