"""Whether a site's times have a zone. Stamps with and without one cannot share a time axis."""

from kingpost.monitor.store import Store, fact, set_fact, transaction

# Once a site has been updated with so many rows, its clock is settled. By judgement.
_SETTLED_ROWS = 200


def mismatch(store: Store, zoned: bool) -> str | None:
    """Why times with or without a zone cannot join the store's. The first times decide for now."""
    if fact(store, "zoned") is None:
        set_fact(store, "zoned", zoned)
    if fact(store, "zoned") == zoned:
        return None
    return (
        f"Its times have {'a' if zoned else 'no'} zone, unlike those stored so far."
        " Give the site a timezone, and start a new store."
    )


def follow_the_majority(store: Store) -> bool:
    """Change sides if a young store has turned away more rows than it has taken.

    Its readings are then held apart, and all files are to be taken again. So a stray file does
    not decide by coming first. Returns whether it changed.
    """
    taken = store.execute("SELECT total(rows) FROM readings").fetchone()[0]
    refused = store.execute("SELECT total(rows) FROM held WHERE reason = 'zone'").fetchone()[0]
    if refused <= taken or fact(store, "zone settled"):
        if taken >= _SETTLED_ROWS:
            set_fact(store, "zone settled", True)
        return False
    columns = "first, last, rows, cells, channels, block"
    with transaction(store):
        store.execute("DELETE FROM held WHERE reason = 'zone'")
        store.execute(
            f"""INSERT INTO held (folder, file, reason, arrived, {columns})
            SELECT folder, '', 'zone', last, {columns} FROM readings"""
        )
        for table in ("readings", "channels", "files", "states", "over_range"):
            store.execute(f"DELETE FROM {table}")
        set_fact(store, "zoned", not fact(store, "zoned"))
    return True
