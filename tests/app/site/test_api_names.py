from tests.app.uploading import ON_SQLITE_ALONE, exported, upload
from tests.support import STREAKS_API, noise


@ON_SQLITE_ALONE
def test_every_operation_has_an_id_of_its_own(api):
    paths = api().get("/api/v1/openapi.json").json["paths"]
    ids = [operation["operationId"] for operations in paths.values() for operation in operations.values()]
    assert len(set(ids)) == len(ids)
    assert paths["/api/v1/projects/{project}/campaigns"]["post"]["operationId"] == "campaign_create"


@ON_SQLITE_ALONE
def test_an_items_id_is_sent_under_the_name_that_it_came_with(api):
    upload(lead := api(), {"a.jpg": noise(1)})
    (item,) = lead.get(f"{STREAKS_API}/datasets/night/items").json["results"]
    answers = [{"item_id": item["item_id"], "words": ["keep"]}]
    assert lead.post(f"{STREAKS_API}/submissions", json={"key": "k", "answers": answers}).status_code < 300
    assert exported(lead) == ["a.jpg,real,short,keep"]
