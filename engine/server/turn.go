package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// heldTokens is the largest tool result that is held in view for its turn. A larger one is recalled.
const heldTokens = 256

func isData(c record.Channel) bool { return c == record.Attachment || c == record.ToolResult }

// data returns the request's documents and files, with the files and results of some earlier turns.
func (t *chatting) data(earlier []exchange) []document {
	all := slices.Concat(t.Divkv.Documents, t.files)
	for _, e := range earlier {
		all = append(append(all, e.files...), e.results...)
	}
	return append(all, t.current.files...)
}

func (t *chatting) bringsData() bool { return len(t.data(nil))+len(t.current.results) > 0 }

// stage is a workspace that holds all of a request but its current message.
type stage struct {
	*engine.Workspace
	ask      func(*engine.Workspace, context.Context, string, engine.Generation) (*engine.Answer, error)
	held     []record.ID // the current tool results that are pinned
	warnings []string
}

// openStage returns a stage for closeStage to end.
func (t *chatting) openStage(ctx context.Context) (s *stage, err error) {
	s = &stage{ask: (*engine.Workspace).Ask}
	if t.named != nil {
		s.Workspace, err = t.named.With(t.settings)
	} else {
		s.Workspace, err = t.engine.OpenWorkspace(ctx, engine.Storage{SharedArchive: t.Archive}, t.settings)
	}
	if err != nil {
		return nil, err
	}
	if err := contain(func() error { return t.fill(ctx, s) }); err != nil {
		return nil, cmp.Or(err, t.closeStage(s))
	}
	return s, nil
}

func (t *chatting) closeStage(s *stage) (err error) {
	if t.named == nil {
		t.discard(s.Workspace)
		return nil
	}
	for _, id := range s.held {
		_, failure := s.Move(context.WithoutCancel(t.ctx), id, record.L3)
		err = cmp.Or(err, failure)
	}
	return err
}

// turn makes one choice: a tool call, or the reader's answer. It opens its own stage if it is given none.
func (t *chatting) turn(ctx context.Context, s *stage, g engine.Generation, o *outcome) (err error) {
	if s == nil {
		if s, err = t.openStage(ctx); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, t.closeStage(s)) }()
	}
	if o.warnings = s.warnings; t.toolbox != nil {
		if err := t.act(ctx, s, g, o); err != nil || o.call != nil {
			return err
		}
	}
	if t.remember {
		s.ask = (*engine.Workspace).Chat
	}
	o.Answer, err = t.generate(ctx, s, t.current.message, g, o)
	return err
}

// generate runs a turn of the engine's, and counts it.
func (t *chatting) generate(ctx context.Context, s *stage, message string, g engine.Generation, o *outcome) (*engine.Answer, error) {
	a, err := s.ask(s.Workspace, ctx, message, g)
	if err == nil {
		t.count(o, &a.Completion, a.Usage)
	}
	return a, err
}

func (t *chatting) count(o *outcome, c *engine.Completion, u engine.Usage) {
	o.spent.add(u, len(c.Tokens))
	t.metrics.generation(t.tenant, c, u)
}

func (t *chatting) fill(ctx context.Context, s *stage) error {
	earlier, err := t.unheard(ctx, s)
	if err != nil {
		return err
	}
	documents := t.data(earlier)
	if len(t.system) > 0 {
		from := record.Provenance{Channel: record.SystemPrompt, Source: "system prompt"}
		documents = slices.Insert(documents, 0, document{from, strings.Join(t.system, "\n\n")})
	}
	if _, err := add(ctx, s.Workspace, documents); err != nil {
		return err
	}
	for _, e := range earlier {
		if err := s.Remember(ctx, e.message, e.reply); err != nil {
			return err
		}
		if t.named == nil {
			s.ask = (*engine.Workspace).Chat
		}
	}
	results, err := add(ctx, s.Workspace, t.current.results)
	if err != nil {
		return err
	}
	// Recall goes by the message's words, which a result need not share. The latest come first.
	for _, r := range slices.Backward(results) {
		if r.Tokens <= heldTokens && !r.Pinned && !slices.Contains(s.held, r.ID) {
			if _, err := s.PinRecord(ctx, r.ID); err == nil { // else L2 is full, and it is left to recall
				s.held = append(s.held, r.ID)
			}
		}
	}
	if t.Divkv.Encode == "all" {
		_, err = s.Encode(ctx)
	}
	return err
}

// unheard returns the earlier turns to add. A workspace that has a conversation keeps its own, so that
// a resent history neither doubles it nor brings back what was revoked.
func (t *chatting) unheard(ctx context.Context, s *stage) ([]exchange, error) {
	if t.named == nil || !t.remember && len(t.system) == 0 && !t.bringsData() {
		return t.earlier, nil
	}
	records, err := s.Records(ctx)
	if err = cmp.Or(err, checkRoom(records)); err != nil {
		return nil, err
	}
	heard := map[string]bool{}
	for _, r := range records {
		if r.Turn > 0 {
			heard[r.Digest] = true
		}
	}
	if len(heard) == 0 {
		return t.earlier, nil
	}
	if slices.ContainsFunc(t.earlier, func(e exchange) bool {
		digest := sha256.Sum256([]byte(e.message))
		return !heard[hex.EncodeToString(digest[:])]
	}) {
		s.warnings = append(s.warnings, "the request's earlier turns differ from the workspace's conversation, which was used instead")
	}
	return nil, nil
}
