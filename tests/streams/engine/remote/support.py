def staged(store, name, content=b"new"):
    store.draft(name).write_bytes(content)
    store.stage(name)
    return store


def names(store, folder="", depth=None):
    return sorted(file.name for file in store.walk(folder, depth))
