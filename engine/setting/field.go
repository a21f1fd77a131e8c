package setting

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Group is the heading that a setting stands under in help.
type Group string

// The groups.
const (
	Everyday Group = "Everyday"
	Budgets  Group = "Budgets, in tokens"
	Reading  Group = "Recall and reading"
	Trust    Group = "Trust"
	Asker    Group = "Who asks"
)

// Life is how long a setting that was given lasts.
type Life uint8

// The lives.
const (
	OneRun      Life = iota
	Remembered       // a stored workspace keeps it
	OfWorkspace      // it is remembered, and changes what is stored, so no turn may give it
)

// Field is the declaration of a setting.
type Field struct {
	Name  Name
	Group Group
	Help  string
	Life  Life
	// Swept is set if an evaluation can take a list of its values.
	Swept bool
	// TieredOnly is set if it changes nothing in a baseline.
	TieredOnly bool
	// Bare, unless empty, is the value of its flag when that is given alone.
	Bare string

	value value
}

// Fields returns every setting, in the order of help.
func Fields() []Field { return slices.Clone(fields) }

// Lookup returns the setting of a name.
func Lookup(name Name) (Field, bool) {
	i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return Field{}, false
	}
	return fields[i], true
}

// ValueError says that a setting cannot have a value.
type ValueError struct {
	Setting Name
	// Problem says why, and spells no flag or field.
	Problem string
}

func (e *ValueError) Error() string { return e.Problem }

func (f Field) refuse(err error) error {
	if err == nil {
		return nil
	}
	return &ValueError{Setting: f.Name, Problem: err.Error()}
}

// Kind returns how the setting's values are written.
func (f Field) Kind() Kind { return f.value.kind }

// Choices returns the values of a setting whose Kind is Choice.
func (f Field) Choices() []string {
	if f.value.choices == nil {
		return nil
	}
	return f.value.choices()
}

// Set reads a value into s, as a flag writes it. Its error is a *ValueError.
func (f Field) Set(s *Settings, text string) error { return f.refuse(f.value.set(s, text)) }

// SetJSON reads a value into s, as a request writes it. Null and "" leave s as it is, and so does a
// count of 0 that Set would refuse. Its error is a *ValueError.
func (f Field) SetJSON(s *Settings, value json.RawMessage) error {
	var decoded any
	if err := json.Unmarshal(value, &decoded); err != nil {
		return f.refuse(err)
	}
	kind := f.Kind()
	switch v := decoded.(type) {
	case nil:
		return nil
	case string:
		if v == "" {
			return nil
		} else if kind == Tokens || kind == Choice || kind == Text {
			return f.Set(s, v)
		}
	case float64:
		if kind == Tokens || kind == Count || kind == Number {
			if err := f.Set(s, string(value)); kind != Count || v != 0 {
				return err
			}
			return nil
		}
	case bool:
		if kind == Toggle {
			return f.Set(s, string(value))
		}
	}
	return f.refuse(fmt.Errorf("%.40s is not %s", value, kind.inJSON()))
}

// Get returns the setting's value in s as a row shows it: a number, a bool, a text or a name. A policy
// that is in no registry has the name "".
func (f Field) Get(s Settings) any { return f.value.get(&s) }

// Check reports a value that no model could use, as a *ValueError.
func (s Settings) Check() error {
	for _, f := range fields {
		if f.value.at(&s).IsZero() || f.value.check == nil {
			continue
		}
		if err := f.value.check(&s); err != nil {
			return f.refuse(err)
		}
	}
	return nil
}

// Or fills in the remembered settings that s lacks.
func (s Settings) Or(other Settings) Settings {
	for _, f := range fields {
		if to := f.value.at(&s); f.Life != OneRun && to.IsZero() {
			to.Set(f.value.at(&other))
		}
	}
	return s
}

// MarshalJSON writes the remembered settings that were given, as a stored workspace holds them.
func (s Settings) MarshalJSON() ([]byte, error) {
	given := map[Name]any{}
	for _, f := range fields {
		if v := f.value.at(&s); f.Life != OneRun && !v.IsZero() {
			given[f.Name] = v.Interface()
		}
	}
	return json.Marshal(given)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var given map[Name]json.RawMessage
	if err := json.Unmarshal(data, &given); err != nil {
		return err
	}
	for _, f := range fields {
		if value, ok := given[f.Name]; ok && f.Life != OneRun {
			if err := json.Unmarshal(value, f.value.at(s).Addr().Interface()); err != nil {
				return f.refuse(err)
			}
		}
	}
	return nil
}
