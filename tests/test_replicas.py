from helpers import bearer, ending, index_rows, refusal, sample_rows, serving, stored_bytes, until, write_table


def test_two_services_follow_each_others_rebuilds_deletions_and_rollbacks(sample, model, tmp_path):
    rows = sample_rows(sample)[:21]
    rows[0]["report"] = "An Amplatzer occluder."
    first = index_rows(rows[:20], model, tmp_path).generation
    command, keys = ("serve", tmp_path / "index"), {"RADSEEK_ADMIN_KEY": "admin"}
    with serving(*command, **keys) as one, serving(*command, **keys) as other:
        one.headers = other.headers = bearer("admin")

        def served(http):
            answer = (
                http.post("/v1/search/text-to-image", json={"text": "Amplatzer", "k": 99}).raise_for_status().json()
            )
            return answer["generation"], {hit["study_id"] for hit in answer["results"]}

        write_table(tmp_path / "corpus.csv", rows)
        started = one.post("/v1/admin/rebuild")
        assert refusal(other.post("/v1/admin/rebuild"))[0] == 409
        assert ending(other, started)["state"] == "succeeded"
        until(lambda: served(other) == served(one) and "0021" in served(other)[1], 10)
        other.post("/v1/admin/rollback").raise_for_status()
        until(lambda: served(one)[0] == first, 10)
        other.delete("/v1/admin/studies/0001").raise_for_status()
        assert "0001" not in served(one)[1]
        assert one.get("/v1/studies/0001").status_code == 404
        until(lambda: one.get("/v1/admin/deletions").json()[0]["erased"])
        until(lambda: served(one) == served(other), 10)
    assert b"Amplatzer" not in stored_bytes(tmp_path / "index")
