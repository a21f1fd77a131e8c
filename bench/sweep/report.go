package sweep

import (
	"bufio"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Report is an experiment's outcome, ready to be written.
type Report struct {
	// Name starts the names of its files.
	Name string
	// Rows are made by Result.Row. A row in which "synthetic", "random_weights" or "emulated" is true
	// is labelled so in the table and the plots.
	Rows []Row
	// Columns are the fields that the table shows; by default all. The other forms hold every field.
	Columns []string
	// Notes are lines to print under the table.
	Notes []string
	Plots []Plot
	// Results, if set, are saved too, with a row for each trial.
	Results []Result
}

// WriteJSONL writes each row as a line of JSON.
func (r Report) WriteJSONL(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, row := range r.Rows {
		fmt.Fprintln(out, row)
	}
	return out.Flush()
}

// WriteCSV writes a heading and the rows. Text that a spreadsheet would run as a formula is put
// after an apostrophe.
func (r Report) WriteCSV(w io.Writer) error {
	names := allNames(r.Rows)
	out, cells := csv.NewWriter(w), make([]string, len(names))
	for i, name := range names {
		cells[i] = inert(name)
	}
	_ = out.Write(cells) // Error reports it
	for _, row := range r.Rows {
		for i, name := range names {
			if cells[i] = row.Text(name); !row.isNumber(name) {
				cells[i] = inert(cells[i])
			}
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

func inert(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

func allNames(rows []Row) (names []string) {
	seen := map[string]bool{}
	for _, row := range rows {
		for _, f := range row.fields {
			if !seen[f.name] {
				seen[f.name], names = true, append(names, f.name)
			}
		}
	}
	return names
}

// Save writes NAME.txt, NAME.jsonl, NAME.csv, NAME-trials.jsonl and a PNG for each plot that has
// something to show, and returns their paths. Each file is replaced whole or not at all.
func (r Report) Save(dir string) (paths []string, err error) {
	type file struct {
		name, extension string
		write           func(io.Writer) error
	}
	files := []file{{r.Name, ".txt", r.WriteTable}, {r.Name, ".jsonl", r.WriteJSONL}, {r.Name, ".csv", r.WriteCSV}}
	if len(r.Results) > 0 {
		files = append(files, file{r.Name + "-trials", ".jsonl", r.trials().WriteJSONL})
	}
	for _, p := range r.Plots {
		if p.Rows == nil {
			p.Rows = r.Rows
		}
		if len(p.drawable()) > 0 {
			files = append(files, file{strings.TrimSuffix(r.Name+"-"+p.Name, "-"), ".png", p.writePNG})
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	for _, f := range files {
		if !fileName.MatchString(f.name) {
			return paths, fmt.Errorf("%q cannot name a file; use letters, digits, - and _", f.name)
		}
		path := filepath.Join(dir, f.name+f.extension)
		if err := replace(path, f.write); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (r Report) trials() (all Report) {
	for _, result := range r.Results {
		for _, trial := range result.Trials {
			if len(trial.fields) > 0 {
				all.Rows = append(all.Rows, result.Settings.Join(trial).Join(result.Origin))
			}
		}
	}
	return all
}

// create is os.CreateTemp, with the permissions of an ordinary file.
func create(dir, pattern string) (*os.File, error) {
	before, after, _ := strings.Cut(pattern, "*")
	return os.OpenFile(filepath.Join(dir, before+strings.ToLower(rand.Text()[:10])+after), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func replace(path string, write func(io.Writer) error) error {
	f, err := create(filepath.Dir(path), ".*.partial")
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot write %s: %w", path, err), os.Remove(f.Name()))
	}
	return nil
}
