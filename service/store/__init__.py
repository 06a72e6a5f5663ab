"""The stores, by URL scheme."""

from importlib import import_module

from softgauge.service.store.base import Store, StoreError

_STORES = {"sqlite": "sqlite.SqliteStore", "redis": "redis.RedisStore", "rediss": "redis.RedisStore"}


def open_store(url: str, writing: bool = True) -> Store:
    scheme, found, _ = url.partition("://")
    if not found or scheme not in _STORES:
        raise StoreError("the store's URL must be sqlite:///FILE, redis://HOST:PORT or rediss://HOST:PORT")
    module, name = _STORES[scheme].split(".")
    store: Store = getattr(import_module(f"{__name__}.{module}"), name)(url, writing)
    return store
