import shutil
from decimal import Decimal

from publishing.models import Content
from tests.publishing.support import file_source, script
from tests.support import shared_data, statuses, succeeds


def test_jaffle_shop_is_published_with_its_known_totals(solution, warehouse):
    shutil.copytree(shared_data("jaffle-shop"), solution.folder, dirs_exist_ok=True)
    task = warehouse.define(
        file_source("raw_customers", "raw_customers.csv", columns={"id": "integer"}),
        file_source("orders", "raw_orders.csv", columns={"id": "integer", "user_id": "integer", "order_date": "date"}),
        file_source(
            "payments",
            "raw_payments.csv",
            columns={"order_id": "integer", "amount": "decimal(12,0)"},
            processes=[{"kind": "map", "set": {"dollars": "amount / 100"}}],
        ),
        script("by_method", "select payment_method, sum(dollars) as dollars from payments group by 1", "Aggregates"),
        script(
            "lifetime_value",
            'select o.user_id, sum(g.dollars) as dollars from order_totals g join "order" o on o.id = g.order_id '
            "group by 1",
            "Aggregates",
        ),
        groups=["Aggregates"],
        hierarchies=[
            {
                "name": "Customers",
                "levels": [
                    {"name": "customer", "source": "raw_customers", "key": ["id"], "attributes": ["first_name"]},
                    {"name": "order", "source": "orders", "key": ["id"], "parent_key": ["user_id"]},
                ],
            }
        ],
        grains=[
            {
                "name": "order_totals",
                "source": "payments",
                "levels": ["customer", "order"],
                "keys": {"order": ["order_id"]},
                "measures": {"dollars": "sum(dollars)", "payments": "count(*)"},
            }
        ],
    )

    for _ in range(2):
        run = succeeds(task)
        assert statuses(run) == {"Publish: Default": "succeeded", "Publish: Aggregates": "succeeded"}
        assert warehouse.query("select count(*) from customer") == [(100,)]
        assert warehouse.query("select count(*), sum(payments), sum(dollars) from order_totals") == [
            (99, 113, Decimal("1672.00"))
        ]
        assert dict(warehouse.query("select * from by_method")) == {
            "credit_card": 871,
            "bank_transfer": 411,
            "gift_card": 205,
            "coupon": 185,
        }
        assert warehouse.query("select count(*) from lifetime_value") == [(62,)]
        assert warehouse.query("select * from lifetime_value order by dollars desc limit 1") == [(51, 99)]
        assert [content.findings for content in Content.objects.all() if content.findings] == []
