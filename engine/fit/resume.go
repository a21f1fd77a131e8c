package fit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/divkv/divkv/engine/fit/internal/lesson"
	"github.com/divkv/divkv/internal/dataset"
	"github.com/divkv/divkv/internal/outfile"
	"github.com/divkv/divkv/internal/safetensors"
	"github.com/divkv/divkv/kernels"
)

// stateFormat is in the metadata of a safetensors file, with the recipe, the step and a checksum. The
// tensors are those of state.vectors, each of F32 and one dimension.
const stateFormat = "divkv-fit-state-1"

// stateFile is where a fit is kept between runs.
type stateFile struct {
	path   string
	recipe map[string]string
}

// recipe returns all that decides a fit's result, by the name that a user knows it by.
func recipe(o Options, fingerprint string, cases []dataset.Case) map[string]string {
	data, article := sha256.New(), -1
	for _, c := range cases {
		if fmt.Fprintf(data, "%q %q %v\n", c.Question, c.Answers, c.Gold); c.Article != article {
			fmt.Fprintf(data, "%q\n", c.Passages)
			article = c.Article
		}
	}
	weights := "auto"
	if o.Weights != 0 {
		weights = o.Weights.String()
	}
	return map[string]string{
		"model": fingerprint, "data": fmt.Sprintf("%x", data.Sum(nil)[:8]), "lessons": strconv.Itoa(lesson.Version),
		"steps": strconv.Itoa(o.Steps), "rank": strconv.Itoa(o.Rank), "seed": strconv.FormatUint(o.Seed, 10), "weights": weights,
	}
}

type vector struct {
	name   string
	values *[]float32
}

func (s *state) vectors() []vector {
	return []vector{{"values", &s.values}, {"mean", &s.mean}, {"square", &s.square}, {"sizes", &s.sizes}}
}

func (s *state) checksum() string {
	h := sha256.New()
	fmt.Fprintln(h, s.step)
	for _, v := range s.vectors() {
		h.Write(kernels.Bytes(*v.values))
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

func (f stateFile) write(s *state) error {
	metadata := maps.Clone(f.recipe)
	metadata["format"], metadata["step"], metadata["sha256"] = stateFormat, strconv.Itoa(s.step), s.checksum()
	var tensors []safetensors.Tensor
	for _, v := range s.vectors() {
		tensors = append(tensors, safetensors.Tensor{Name: v.name, Type: kernels.F32,
			Shape: []uint64{uint64(len(*v.values))}, Data: kernels.Bytes(*v.values)})
	}
	return outfile.Write(f.path, safetensors.Append(nil, tensors, metadata))
}

// read returns nil if there is no file.
func (f stateFile) read() (*state, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	tensors, err := safetensors.Parse(data)
	if err != nil {
		return nil, f.damaged(err)
	}
	metadata, err := safetensors.Metadata(data)
	if err != nil {
		return nil, f.damaged(err)
	}
	if metadata["format"] != stateFormat {
		return nil, f.damaged(fmt.Errorf("its format is %.40q, and this program reads %q", metadata["format"], stateFormat))
	}
	for _, name := range slices.Sorted(maps.Keys(f.recipe)) {
		if metadata[name] != f.recipe[name] {
			return nil, fmt.Errorf("%s holds an unfinished fit that differs in its %s (%.40q, not %q); "+
				"repeat that command, delete the file, or write elsewhere",
				f.path, name, metadata[name], f.recipe[name])
		}
	}
	s := &state{}
	s.step, _ = strconv.Atoi(metadata["step"]) // the checksum covers it
	for _, v := range s.vectors() {
		for _, t := range tensors {
			if t.Name == v.name && t.Type == kernels.F32 {
				*v.values = make([]float32, len(t.Data)/4)
				t.Type.Decode(*v.values, t.Data)
			}
		}
	}
	if s.checksum() != metadata["sha256"] {
		return nil, f.damaged(errors.New("its checksum is wrong"))
	}
	return s, nil
}

func (f stateFile) damaged(cause error) error {
	return fmt.Errorf("cannot resume from %s: %w; delete it to start again", f.path, cause)
}

// adapterKind knows the files of every format of adapter, by how a safetensors file starts: a length, then the metadata.
var adapterKind = outfile.Kind{Name: "a data path", Is: func(head []byte) bool {
	const lengthBytes = 8
	return len(head) > lengthBytes && head[lengthBytes-1] == 0 && bytes.Contains(head, []byte(`"divkv-data-path-`))
}}

// checkOutput finds out, before an hour's work, that the adapter can be written and destroys nothing else.
func checkOutput(path string, force bool) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; name a file for the adapter", path)
	}
	if err := adapterKind.Check(path, force); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
