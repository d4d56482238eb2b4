from tests.support import work, write

USAGE = {"solution": "Billing", "name": "usage", "source": {"kind": "file", "path": "usage.csv"}}
LEVELS = [{"name": "customer", "source": "usage", "key": ["account"]}]
GRAIN = {"name": "calls", "source": "usage", "levels": ["customer"], "measures": {"calls": "count(*)"}}


def test_a_warehouse_is_defined_published_and_looked_at(api, solution):
    write(solution, "usage.csv", "account\n001\n001\n002\n")
    source = api.post("publishing-sources/", USAGE)
    hierarchy = api.post("hierarchies/", {"solution": "Billing", "name": "Customers", "levels": LEVELS})
    grain = api.post("grains/", {"solution": "Billing", **GRAIN})
    task = api.post("streams/", {"solution": "Billing", "name": "Publish", "publish": "all"})
    api.get(f"tables/{grain['id']}/content/", 404)
    api.post(f"streams/{task['id']}/start/")
    work()
    assert {table["name"]: table["published"]["rows"] for table in api.all("tables/")} == {
        "usage": 3,
        "customer": 2,
        "calls": 2,
    }
    assert sorted(api.get(f"tables/{grain['id']}/content/")["preview"]) == [["001", "2"], ["002", "1"]]
    paths = [f"grains/{grain['id']}/", f"hierarchies/{hierarchy['id']}/", f"publishing-sources/{source['id']}/"]
    assert "used by" in api.delete(paths[2], 409)["detail"]
    for path, row in zip(paths, (grain, hierarchy, source), strict=True):
        assert api.put(path, row) == row
        api.delete(path)
    assert api.all("tables/") == []


def test_sources_are_ticked_into_groups_and_return_to_default(api):
    source = api.post("publishing-sources/", USAGE)
    group = api.post("publishing-groups/", {"solution": "Billing", "name": "Hourly", "sources": ["usage"]})
    default, path = api.one("publishing-groups/?name=Default"), f"publishing-groups/{group['id']}/"
    assert (group["sources"], default["sources"]) == (["usage"], [])
    assert api.patch(path, {"name": "Often"})["sources"] == ["usage"]
    assert api.delete(f"{path}sources/{source['id']}/")["sources"] == []
    assert api.names(f"publishing-sources/?group={default['id']}") == ["usage"]
    assert api.put(f"{path}sources/{source['id']}/")["sources"] == ["usage"]
    assert "cannot be deleted" in api.delete(f"publishing-groups/{default['id']}/", 409)["detail"]


def test_a_source_is_ignored_and_shared_and_the_warehouse_moved(api, solution):
    source = api.post("publishing-sources/", USAGE)
    api.post("solutions/", {"name": "Tax"})
    assert api.patch(f"tables/{source['id']}/", {"shared_with": ["Tax"]})["shared_with"] == ["Tax"]
    changed = api.patch(f"publishing-sources/{source['id']}/", {"status": "ignored"})
    assert changed == {**source, "status": "ignored", "shared_with": ["Tax"]}
    path = f"solutions/{solution.pk}/warehouse/"
    assert api.get(path) == {}
    assert list(api.faults("PUT", path, {"connection": "dw"})) == ["connection"]
    api.post("connections/", {"solution": "Billing", "name": "dw", "url": "postgresql://me@127.0.0.1/dw"})
    assert api.put(path, {"connection": "dw"}) == api.get(path) == {"connection": "dw"}
