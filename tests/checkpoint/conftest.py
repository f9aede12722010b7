import pytest

from rnn_migrate.checkpoint.stock.deliver import StockWorkers


@pytest.fixture(scope="session")
def stock_workers():
    with StockWorkers() as shared:
        yield shared
