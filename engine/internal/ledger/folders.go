package ledger

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// SourceOf returns the absolute path of a file or folder, with no links in it.
func SourceOf(path string) (string, error) {
	// Links come first, as ".." after one is not what it seems.
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	return filepath.Join(dir, path), nil
}

// Refresh is Add for files, whose Source is their path. A stored file is the same as one of them by whatever
// path either was reached. Those under the folders that are no longer among the texts are withdrawn, and returned.
func (w *Writer) Refresh(ctx context.Context, folders []string, texts ...Text) (change Change, gone []record.Record, err error) {
	if err := checkChannels(texts); err != nil {
		return change, nil, err
	}
	additions, err := w.prepare(ctx, texts, nil)
	if err != nil {
		return change, nil, err
	}
	s, err := newSurvey(folders, texts)
	if err != nil {
		return change, nil, err
	}
	var refused error
	change, err = w.transact(ctx, isLong(texts), func(t *transaction) error {
		if err := s.match(ctx, t, w.author.Tenant, additions); err != nil {
			return err
		}
		added, err := t.addAll(ctx, additions)
		if err != nil {
			return err
		}
		if refused = lastRefusal(added); refused == nil {
			if gone, err = s.conclude(ctx, t.store, added); err != nil {
				return err
			}
		}
		return t.finishAdding(ctx, added)
	})
	if err != nil {
		return Change{}, nil, err
	}
	return change, gone, refused
}

// survey compares the files that were read with those that are stored.
type survey struct {
	dirs    map[string]string // each with its links resolved
	folders []string
	// origins has one for each text, whose Path is empty if it is no file. places finds them by locate.
	origins []store.Origin
	places  map[string]int

	respelled map[int]bool // the texts that were stored under another path
	missing   []record.ID
}

func newSurvey(folders []string, texts []Text) (*survey, error) {
	s := &survey{dirs: map[string]string{}, origins: make([]store.Origin, len(texts)), places: map[string]int{}, respelled: map[int]bool{}}
	for _, folder := range folders {
		folder, err := SourceOf(folder)
		if err != nil {
			return nil, err
		}
		s.folders = append(s.folders, folder)
	}
	for i, text := range texts {
		o := store.Origin{Source: text.From.Source, Path: text.From.Source, Root: text.From.Source}
		if !filepath.IsAbs(o.Source) {
			continue
		}
		if path, err := filepath.Abs(text.From.Name); err == nil && sameFile(path, o.Source) {
			o.Path = path
		}
		if folder, ok := s.folderOf(o); ok {
			o.Root = folder
		}
		s.origins[i], s.places[s.locate(o.Path)], s.places[s.locate(o.Source)] = o, i, i
	}
	return s, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// locate resolves the links in an absolute path's folders, as far as those still exist.
func (s *survey) locate(path string) string {
	dir := filepath.Dir(path)
	if dir == path || path == "" {
		return path
	}
	if _, known := s.dirs[dir]; !known {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			resolved = s.locate(dir)
		}
		s.dirs[dir] = resolved
	}
	return filepath.Join(s.dirs[dir], filepath.Base(path))
}

func isBelow(path, folder string) bool {
	return path != folder && strings.HasPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator))+string(filepath.Separator))
}

// folderOf returns the first of the folders that a file lies in, by either of its paths.
func (s *survey) folderOf(o store.Origin) (string, bool) {
	for _, folder := range s.folders {
		if isBelow(s.locate(o.Source), folder) || isBelow(s.locate(o.Path), folder) {
			return folder, true
		}
	}
	return "", false
}

// isMissing reports whether a stored file that was not read has gone from a folder. One that was given by
// itself, or with a folder further down, may only have been passed over, as a hidden file is.
func (s *survey) isMissing(o store.Origin) bool {
	folder, ok := s.folderOf(o)
	if !ok || !isBelow(o.Root, folder) {
		return ok
	}
	info, err := os.Stat(o.Source)
	return err != nil || info.Size() == 0
}

// match gives each stored file the Source of its text, so that the two are versions. A file that has gone is
// taken to be renamed if a new one has its text, which so keeps its labels.
func (s *survey) match(ctx context.Context, t *transaction, tenant string, additions []addition) error {
	tx := t.store
	stored, err := tx.Origins(ctx, tenant)
	if err != nil {
		return err
	}
	known, missing := map[int]bool{}, map[string][]record.Record{}
	for _, o := range stored {
		if !filepath.IsAbs(o.Source) {
			continue
		}
		i, read := s.places[s.locate(o.Source)]
		if !read {
			i, read = s.places[s.locate(o.Path)]
		}
		switch {
		case read && o.Source != s.origins[i].Source:
			known[i], s.respelled[i] = true, true
			err = setSource(ctx, tx, o.Record, s.origins[i].Source)
		case read:
			known[i] = true
		case s.isMissing(o):
			var r record.Record
			if r, err = tx.Get(ctx, o.Record); r.State == record.Active {
				missing[r.Digest], s.missing = append(missing[r.Digest], r), append(s.missing, r.ID)
			}
		}
		if err == nil && read && i < len(additions) && o.State == record.Withdrawn {
			err = t.reinstate(ctx, o.Record, additions[i].draft)
		}
		if err != nil {
			return err
		}
	}
	for i := range additions {
		d := additions[i].draft
		if same := missing[d.Digest]; !known[i] && s.origins[i].Path != "" && len(same) > 0 && same[0].Channel == record.Attachment {
			missing[d.Digest], additions[i].renamed = same[1:], true
			if err := setSource(ctx, tx, same[0].ID, d.Source); err != nil {
				return err
			}
		}
	}
	return nil
}

func setSource(ctx context.Context, tx *store.Store, id record.ID, source string) error {
	r, err := tx.Get(ctx, id)
	if err != nil {
		return err
	}
	r.Source = source
	return tx.Update(ctx, r)
}

// conclude notes how the added files were reached, and withdraws and returns those that have gone.
func (s *survey) conclude(ctx context.Context, tx *store.Store, added []record.Record) (gone []record.Record, err error) {
	var origins []store.Origin
	for i, r := range added {
		if o := s.origins[i]; o.Path != "" {
			o.Record = r.ID
			origins = append(origins, o)
		}
		if s.respelled[i] { // it may have been stored under each of its paths
			if err := supersedeOthers(ctx, tx, r); err != nil {
				return nil, err
			}
		}
	}
	for _, id := range s.missing {
		if err := retire(ctx, tx, id, record.Withdrawn, &Draft{}); err != nil {
			return nil, err
		}
		r, err := tx.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		gone = append(gone, r)
	}
	return gone, tx.SetOrigins(ctx, origins)
}
