package server

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kvcache/archive"
)

func TestAWorkspaceKeepsItsConversationAndRevokesDescendants(t *testing.T) {
	r, in := start(t, Options{}), divkv(object{"workspace": "w"})
	r.do("GET", space, nil).refused(404, "no workspace")
	r.do("POST", space+"/records", object{"documents": []string{" "}}).refused(400, "no text")
	r.do("POST", space+"/records", object{"documents": []string{"Salt."}, "mode": "flat"}).refused(400, "settings of a turn")
	require.Empty(t, r.do("GET", "/v1/workspaces", nil).at("data"))
	require.Equal(t, "l3", r.addTower().at("data.0.tier"))
	first := r.chat(in)
	require.Equal(t, "flat", r.chat(divkv(object{"workspace": "w", "mode": "flat", "remember": false})).at("divkv.mode"))
	resent := say("user", "How many steps?", "assistant", "A secret reply.", "user", "Why?")
	require.NotContains(t, r.chat(in, object{"messages": resent}).body, "A secret reply")
	require.Len(t, r.do("GET", space, nil).at("records"), 5)

	going := r.do("GET", space+"/records/r1/descendants", nil).at("data")
	require.Len(t, going, 3)
	revoked := r.do("DELETE", space+"/records/r1", nil)
	require.Equal(t, going, revoked.at("records"))
	require.Equal(t, first.at("divkv.record"), revoked.at("records.1.id"))
	r.do("GET", space+"/records/r1", nil).refused(404, "r1")
	require.NotContains(t, r.chat(in).body+r.do("GET", space+"/export", nil).body, "granite")
	require.Contains(t, r.do("GET", space+"/log", nil).body, `"revoke"`)
	require.Equal(t, true, r.do("DELETE", space, nil).at("deleted"))
	r.do("GET", space, nil).refused(404, "no workspace")
}

func TestRecordsCanBeChangedAndMovedBetweenWorkspaces(t *testing.T) {
	r := start(t, Options{Workspaces: 2})
	r.addTower()
	require.Equal(t, "l2", r.do("POST", space+"/records/r1/pin", nil).at("tier"))
	require.Nil(t, r.do("POST", space+"/records/r1/unpin", nil).at("pinned"))
	require.Equal(t, "l3", r.do("POST", space+"/records/r1/move", object{"tier": "l3"}).at("tier"))
	r.do("POST", space+"/records/r1/move", object{"tier": "l1"}).refused(400, "only triage")
	require.Equal(t, "r2", r.do("PUT", space+"/records/r1", object{"text": "It fell."}).at("id"))
	require.Equal(t, "It fell.", r.do("GET", space+"/records/r2", nil).at("text"))
	require.Equal(t, "l1", r.do("POST", space+"/records",
		object{"documents": []object{{"channel": "constraint", "text": "Be brief."}}}).at("data.0.tier"))
	r.do("POST", space+"/records/r2/pin", object{"user": "u"}).refused(400, "user")
	r.do("DELETE", space, object{"dry_run": true}).refused(400, "dry_run")
	r.do("GET", space+"/log", object{"limit": 1}).refused(400, "limit")
	r.do("DELETE", space+"/records/r2?dry_run=true", nil).refused(400, "query")

	export := "\uFEFF" + strings.ReplaceAll(r.do("GET", space+"/export", nil).body, "\n", "\r\n")
	require.Equal(t, "unconfirmed", r.do("POST", space+"2/import", export).at("records.2.state"))
	r.do("PUT", space+"3", nil).refused(409, "at most 2")
	r.do("POST", space+"/push", nil).refused(409, "--exports")
}

func TestIdleWorkspacesExpireWithTheirKVUnlessTheyAreOnDisk(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		r := start(t, Options{Idle: 20 * time.Millisecond, Dir: dir})
		with := divkv(object{"workspace": "w", "documents": []string{tower}})
		require.Equal(t, 200, r.chat(with).status)
		eventually(t, func() bool { return len(r.registry.all()) == 0 })
		if dir == "" {
			r.do("GET", space, nil).refused(404, "no workspace")
			require.Zero(t, r.chat(with).at("divkv.usage.reused"))
			continue
		}
		require.Equal(t, tower, r.do("GET", space+"/records/r1", nil).at("text"))
		require.Equal(t, 200, r.do("DELETE", space, nil).status)
		require.NoDirExists(t, r.registry.folder("", "w"))
	}
}

func replica(t *testing.T, store, dir string) *rig {
	shared, err := archive.Open(filepath.Join(store, "kv"), archive.Options{})
	require.NoError(t, err)
	return start(t, Options{Archive: shared, Exports: filepath.Join(store, "exports"), Dir: dir})
}

func TestReplicasShareKVAndWorkspaces(t *testing.T) {
	store, documents := t.TempDir(), divkv(object{"documents": []string{tower}})
	a, b, c := replica(t, store, ""), replica(t, store, ""), replica(t, store, "")
	a.addTower()
	require.Empty(t, a.do("POST", space+"/encode", nil).at("warnings"))
	shared := b.chat(documents)
	require.Positive(t, shared.at("divkv.usage.from_archive"))
	require.Equal(t, a.chat(documents).at("divkv.tokens"), shared.at("divkv.tokens"))

	b.do("POST", space+"/pull", nil).refused(404, "not been pushed")
	require.Equal(t, 200, a.do("POST", space+"/push", nil).status)
	require.Len(t, b.do("POST", space+"/pull", nil).at("records"), 1)
	require.Zero(t, b.do("DELETE", space+"/records/r1", nil).at("pending"))
	a.do("POST", space+"/push", nil).refused(409, "revoked in the stored export")
	require.Empty(t, c.do("POST", space+"/pull", nil).at("records"))
	require.Zero(t, c.chat(documents).at("divkv.usage.from_archive"))
	require.Equal(t, 200, a.do("DELETE", "/v1/exports/w", nil).status)
	c.do("POST", space+"/pull", nil).refused(404, "not been pushed")
}

func TestRevocationIsPendingUntilTheStoreHasFollowedEvenAcrossARestart(t *testing.T) {
	store, dir := t.TempDir(), t.TempDir()
	r := replica(t, store, dir)
	r.addTower()
	require.Equal(t, 200, r.do("POST", space+"/push", nil).status)
	// A folder in the export's place cannot be read.
	export := filepath.Join(store, "exports", exportName("", "w"))
	require.NoError(t, os.Rename(export, export+".away"))
	require.NoError(t, os.Mkdir(export, 0o700))
	revoked := r.do("DELETE", space+"/records/r1", nil)
	require.Equal(t, 202, revoked.status, revoked.body)
	require.Contains(t, r.do("GET", "/metrics", nil).body, "divkv_pending_revocations 1\n")
	r.stop()

	r = replica(t, store, dir)
	eventually(t, func() bool {
		return strings.Contains(r.do("GET", "/metrics", nil).body, "divkv_pending_revocations 1\n")
	})
	r.do("POST", space+"/push", nil).refused(503, "store_unavailable")
	require.EqualValues(t, 1, r.do("GET", space, nil).at("pending"))
	require.NoError(t, os.Remove(export))
	require.NoError(t, os.Rename(export+".away", export))
	w := r.registry.all()[0]
	tender := tender{registry: r.registry}
	eventually(t, func() bool { return tender.tend(t.Context(), w) == nil && w.pending.Load() == 0 })
	stored, err := os.ReadFile(export)
	require.NoError(t, err)
	require.NotContains(t, string(stored), "granite")
	require.Zero(t, r.do("GET", space, nil).at("pending"))
}

func TestARevocationThatAnImportBringsReachesTheStoredExport(t *testing.T) {
	store := t.TempDir()
	r := replica(t, store, "")
	r.addTower()
	r.do("POST", space+"/push", nil).at("")
	r.do("POST", space+"2/import", r.do("GET", space+"/export", nil).body).at("")
	r.do("DELETE", space+"2/records/r1", nil).at("")
	require.Contains(t, r.do("POST", space+"/import", r.do("GET", space+"2/export", nil).body).at("warnings.0"), "1 records were revoked")
	stored, err := os.ReadFile(filepath.Join(store, "exports", exportName("", "w")))
	require.NoError(t, err)
	require.NotContains(t, string(stored), "granite")
}

func TestDocumentsAreAddedInOneWriteAndCollectionIsReported(t *testing.T) {
	r := start(t, Options{})
	add := func(documents ...any) got {
		return r.do("POST", space+"/records", object{"documents": documents})
	}
	require.EqualValues(t, 60, r.do("PUT", space+"/quota", object{"quota": 60}).at("quota"))
	g := add(strings.Repeat("#", 40), object{"channel": "goal", "text": "Count."}, "A.", strings.Repeat("%", 40))
	require.Equal(t, []any{"r1", "goal", "r3", "r4"},
		[]any{g.at("data.0.id"), g.at("data.1.channel"), g.at("data.2.id"), g.at("data.3.id")})
	require.Contains(t, g.at("warnings.0"), "collected")
	add("B.", strings.Repeat("%", 70)).refused(400, "PUT /v1/workspaces/NAME/quota")
	require.Len(t, r.do("GET", space, nil).at("records"), 4)
}

func TestOnlyItsOwnRouteSetsAQuota(t *testing.T) {
	dir := t.TempDir()
	r := start(t, Options{Dir: dir})
	r.addTower()
	stored := r.do("GET", space, nil).at("records")
	r.chat(divkv(object{"workspace": "w", "quota": 1})).refused(400, "PUT /v1/workspaces/NAME/quota")
	r.do("POST", space+"/records", object{"quota": 1, "documents": []string{"A."}}).refused(400, "PUT /v1/workspaces/NAME/quota")
	r.do("PUT", space+"/quota", object{}).refused(400, "count of tokens")
	r.chat(divkv(object{"workspace": "w", "remember": false, "l2": 128, "span": 16, "personal": "redact"})).at("")
	require.Equal(t, stored, r.do("GET", space, nil).at("records"))
	r.do("PUT", space+"/quota", object{"quota": "1K"}).at("")
	r.stop()

	r = start(t, Options{Dir: dir, Settings: engine.Settings{Quota: 1}})
	require.EqualValues(t, 1024, r.do("GET", space, nil).at("quota"))
	require.Equal(t, "r1", r.do("PUT", space+"/quota", object{"quota": 1}).at("collected.0.id"))
	require.Zero(t, r.do("PUT", space+"/quota", object{"quota": "none"}).at("quota"))
	require.Equal(t, "active", r.addTower().at("data.0.state"))
}

func TestUnpinningACommandDeletesNothing(t *testing.T) {
	r, in := start(t, Options{}), divkv(object{"workspace": "w"})
	plain := r.chat(in).at("divkv.l1_digest")
	id := r.do("POST", space+"/records", object{"documents": []object{{"channel": "constraint", "text": "Be brief."}}}).at("data.0.id")
	require.NotEqual(t, plain, r.chat(in).at("divkv.l1_digest"))
	records := len(r.do("GET", space, nil).at("records").([]any))
	r.do("POST", fmt.Sprint(space, "/records/", id, "/unpin"), nil).at("")
	require.Len(t, r.do("GET", space, nil).at("records"), records)
	require.Equal(t, plain, r.chat(in).at("divkv.l1_digest"))
}

func TestAWorkspaceIsNeitherMadeByAQuestionAloneNorLostToTime(t *testing.T) {
	r := start(t, Options{})
	r.chat(divkv(object{"workspace": "mistyped", "remember": false})).refused(404, "mistyped")
	require.Empty(t, r.do("GET", "/v1/workspaces", nil).at("data"))
	r.addTower()
	w := r.registry.all()[0]
	w.used.Store(0)
	require.NoError(t, (&tender{registry: r.registry, idle: r.options.Idle}).tend(t.Context(), w))
	require.Equal(t, tower, r.do("GET", space+"/records/r1", nil).at("text"))
}

func TestATenantsWorkspacesInMemoryShareTheirRoom(t *testing.T) {
	r := start(t, Options{})
	r.registry.room = 1 << 20
	r.do("POST", space+"/records", object{"documents": []string{strings.Repeat("A boat came in. ", 1<<16)}}).at("")
	r.chat(divkv(object{"workspace": "other", "documents": []string{"Salt."}})).refused(409, "workspace_full")
	r.do("DELETE", space+"/records/r1", nil).at("")
	r.chat(divkv(object{"workspace": "other", "documents": []string{"Salt."}})).at("")
}

// filesIn returns all that the files under some folders hold.
func filesIn(t *testing.T, dirs ...string) (all string) {
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			all += string(data)
			return err
		}))
	}
	return all
}

func TestNothingOutlastsWhatCouldRevokeIt(t *testing.T) {
	store, dir := t.TempDir(), t.TempDir()
	r := replica(t, store, dir)
	history := object{"messages": say("system", "Be brief.", "user", tower, "assistant", "Yes.", "user", "Why?")}
	r.chat(history, divkv(object{"documents": []string{tower}, "encode": "all"})).at("")
	r.chat(history, testTools()).at("")
	r.stop()
	require.Empty(t, filesIn(t, store, dir))

	r = replica(t, store, "")
	r.addTower()
	r.do("POST", space+"/encode", nil).at("")
	require.NotEmpty(t, filesIn(t, store))
	r.stop()
	require.Empty(t, filesIn(t, store))
}

func TestDeletingKeepsWhatWasPushedAndPushingKeepsWhatWasRevoked(t *testing.T) {
	store := t.TempDir()
	a, b := replica(t, store, ""), replica(t, store, "")
	a.addTower()
	a.do("POST", space+"/push", nil).at("")
	a.do("DELETE", space, nil).at("")
	require.Len(t, a.do("POST", space+"/pull", nil).at("records"), 1)

	b.do("POST", space+"/pull", nil).at("")
	b.do("DELETE", space+"/records/r1", nil).at("")
	b.do("DELETE", space, nil).at("")
	b.do("POST", space+"/records", object{"documents": []string{"Salt."}}).at("")
	b.do("POST", space+"/push", nil).at("")
	a.do("POST", space+"/push", nil).refused(409, "revoked in the stored export")
}

func TestAPassphraseEncryptsAllThatIsStoredFromThenOn(t *testing.T) {
	store, dir := t.TempDir(), t.TempDir()
	r := replica(t, store, dir)
	r.do("POST", space+"old/records", object{"documents": []string{"Salt and pepper."}}).at("")
	r.stop()

	r = start(t, Options{Dir: dir, Exports: store, Passphrase: "open sesame"})
	require.Equal(t, "Salt and pepper.", r.do("GET", space+"old/records/r1", nil).at("text"))
	require.Equal(t, false, r.do("GET", space+"old", nil).at("encrypted"))
	r.do("POST", space+"/records", object{"documents": []string{tower, "A boat came."}}).at("")
	r.chat(divkv(object{"workspace": "w", "remember": false})).at("")
	for _, name := range []string{space, space + "old"} {
		r.do("POST", name+"/push", nil).at("")
	}
	require.Zero(t, r.do("DELETE", space+"/records/r2", nil).at("pending"))
	require.Equal(t, true, r.do("GET", space, nil).at("encrypted"))
	r.do("DELETE", space, nil).at("")
	require.Len(t, r.do("POST", space+"/pull", nil).at("records"), 1)
	r.stop()
	require.NotContains(t, filesIn(t, store, dir), "granite")
	require.NotContains(t, filesIn(t, store), "pepper")

	start(t, Options{Dir: dir}).do("GET", space, nil).refused(500, "workspace_encrypted")
}

// The released server was stopped while it could not reach its store, after r1 had been revoked.
func TestARevocationThatAReleasedServerLeftPendingIsFinished(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	store := filepath.Join(dir, "exports")
	require.Contains(t, filesIn(t, store), "granite")
	r := start(t, Options{Dir: filepath.Join(dir, "workspaces"), Exports: store})
	eventually(t, func() bool { return len(r.registry.all()) == 1 })
	eventually(t, func() bool { return r.do("GET", space, nil).at("pending") == 0.0 })
	require.Equal(t, "A boat came.", r.do("GET", space+"/records/r2", nil).at("text"))
	r.stop()
	require.NotContains(t, filesIn(t, dir), "granite")
	require.Contains(t, filesIn(t, store), "A boat came.")
	require.NoFileExists(t, filepath.Join(r.registry.folder("", "w"), "unswept-v1.txt"))
}
