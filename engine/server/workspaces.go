package server

import (
	"cmp"
	"net/http"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// onWorkspace makes a route of an operation on the workspace that the path names.
func onWorkspace(how use, operation func(*call, *named) (any, error)) func(*call) (any, error) {
	return func(c *call) (reply any, err error) {
		err = c.inWorkspace(c.request.PathValue("workspace"), how, how == creating, func(w *named, _ bool) (err error) {
			if how == reading {
				reply, err = operation(c, w)
				return err
			}
			return c.queue.run(c.ctx, func() error {
				reply, err = operation(c, w)
				return err
			})
		})
		return reply, err
	}
}

type workspaceName struct {
	Name string `json:"name"`
}

func (c *call) listWorkspaces() (any, error) {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	names, err := c.names(c.tenant)
	listed := make([]workspaceName, len(names))
	for i, name := range names {
		listed[i].Name = name
	}
	return listOf(listed), err
}

type workspaceJSON struct {
	Name    string              `json:"name"`
	Records []record.Record     `json:"records"`
	Tokens  map[record.Tier]int `json:"tokens"` // of the active records
	Pending int64               `json:"pending"`
	Deleted bool                `json:"deleted,omitempty"`
}

func showWorkspace(c *call, w *named) (any, error) {
	records, err := w.Records(c.ctx)
	err = cmp.Or(err, w.countPending(c.ctx))
	tokens := map[record.Tier]int{record.L1: 0, record.L2: 0, record.L3: 0}
	for _, r := range records {
		if r.State == record.Active {
			tokens[r.Tier] += r.Tokens
		}
	}
	return workspaceJSON{w.name, orEmpty(records), tokens, w.pending.Load(), w.deleted}, err
}

// accepted sends a reply as 202 if a store has yet to follow.
func (c *call) accepted(w *named, reply any) (any, error) {
	if w.pending.Load() == 0 {
		return reply, nil
	}
	c.out.json(http.StatusAccepted, reply)
	return nil, nil
}

func deleteWorkspace(c *call, w *named) (any, error) {
	if err := c.delete(c.ctx, w); err != nil {
		return nil, err
	}
	return c.accepted(w, map[string]any{"name": w.name, "deleted": true, "pending": w.pending.Load()})
}

func showLog(c *call, w *named) (any, error) {
	events, err := w.Log(c.ctx)
	return listOf(events), err
}

func encodeWorkspace(c *call, w *named) (any, error) {
	var o settings
	if len(c.body) > 0 {
		if err := decode(c.body, &o); err != nil {
			return nil, err
		}
	}
	configured, err := c.configure(w, o)
	if err != nil {
		return nil, err
	}
	left := 0
	err = c.queue.run(c.ctx, func() (err error) {
		left, err = configured.Encode(c.ctx)
		return err
	})
	return map[string]any{"left": left, "warnings": c.shown(w.Wait())}, err
}

// configure applies the settings of a request that runs no turn.
func (c *call) configure(w *named, o settings) (*engine.Workspace, error) {
	if o.Mode != "" || o.Recall != "" || o.Hops != 0 || o.Verify != "" {
		return nil, invalid("", "mode, recall, hops and verify are settings of a turn; give them with the chat request")
	}
	s, err := c.settle(o)
	if err != nil {
		return nil, err
	}
	return w.With(s)
}
