package server

import (
	"cmp"
	"encoding/json"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/units"
)

// settings are those of ask, by the names of its flags. What is not given is the server's.
type settings struct {
	Mode            engine.Mode         `json:"mode"`
	L1              tokens              `json:"l1"`
	L2              tokens              `json:"l2"`
	History         tokens              `json:"history"`
	Span            tokens              `json:"span"`
	Quota           tokens              `json:"quota"`
	Isolation       string              `json:"isolation"`
	Recall          string              `json:"recall"`
	Hops            int                 `json:"hops"`
	Triage          engine.Triage       `json:"triage"`
	Paste           engine.Paste        `json:"paste"`
	Personal        engine.Personal     `json:"personal"`
	Verify          engine.Verify       `json:"verify"`
	GateTemperature *float32            `json:"gate_temperature"`
	GateScale       *float32            `json:"gate_scale"`
	User            string              `json:"user"`
	Clearance       *record.Sensitivity `json:"clearance"`
	Purpose         string              `json:"purpose"`
	Scope           string              `json:"scope"`
	MinConfidence   *float64            `json:"min_confidence"`
}

// tokens is a count above 0, written as a number or as "8K".
type tokens int

func (t *tokens) UnmarshalJSON(data []byte) error {
	text := string(data)
	if json.Unmarshal(data, &text); text == "null" { //nolint:errcheck // a number stays as it was written
		return nil
	}
	if err := (*units.Tokens)(t).Set(text); err != nil || *t < 1 {
		return invalid("divkv", `%.40s is not a budget; give at least 1 token, as 512 or "8K"`, data)
	}
	return nil
}

func (c *call) settle(o settings) (engine.Settings, error) {
	s := c.Settings
	s.Tenant, s.Mode, s.Hops, s.Verify = c.tenant, cmp.Or(o.Mode, s.Mode, engine.Tiered), cmp.Or(o.Hops, s.Hops), cmp.Or(o.Verify, s.Verify)
	s.L1, s.L2, s.History = cmp.Or(int(o.L1), s.L1), cmp.Or(int(o.L2), s.L2), cmp.Or(int(o.History), s.History)
	s.Span, s.Quota = cmp.Or(int(o.Span), s.Span), cmp.Or(int(o.Quota), s.Quota)
	s.Triage, s.Paste, s.Personal = cmp.Or(o.Triage, s.Triage), cmp.Or(o.Paste, s.Paste), cmp.Or(o.Personal, s.Personal)
	s.Gate.Temperature, s.Gate.Scale = *cmp.Or(o.GateTemperature, &s.Gate.Temperature), *cmp.Or(o.GateScale, &s.Gate.Scale)
	a := &s.Access
	a.User, a.Purpose, a.Scope = cmp.Or(o.User, a.User), cmp.Or(o.Purpose, a.Purpose), cmp.Or(o.Scope, a.Scope)
	a.Clearance, a.Confidence = *cmp.Or(o.Clearance, &a.Clearance), *cmp.Or(o.MinConfidence, &a.Confidence)
	if o.GateTemperature != nil && s.Gate.Temperature == 0 || o.GateScale != nil && s.Gate.Scale == 0 {
		return s, invalid("divkv", "the gate's temperature and scale must be from 0.01 to 100")
	}
	if o.Isolation != "" {
		if s.Isolation = map[string]isolation.Policy{"span": isolation.Span{}, "data": isolation.Data{}}[o.Isolation]; s.Isolation == nil {
			return s, invalid("divkv.isolation", "isolation is span or data, not %.40q", o.Isolation)
		}
	}
	if o.Recall != "" {
		policies := map[string]recall.Policy{"bm25": recall.BM25{}, "keys": recall.Keys{}, "summaries": recall.Summaries{}, "rerank": c.Reranker}
		if s.Recall = policies[o.Recall]; s.Recall == nil {
			return s, invalid("divkv.recall", "recall is bm25, keys, summaries, or rerank on a server that has loaded its reranker, not %.40q", o.Recall)
		}
	}
	if err := s.Check(); err != nil {
		return s, invalid("divkv", "%v", err)
	}
	return s, nil
}
