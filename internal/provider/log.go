package provider

import (
	"context"
	"log/slog"
)

// logVerbosity is the -v at which Pulumi shows our records.
const logVerbosity = 1

// engineLog passes records to Pulumi's handler in its terms, where -v=1 to -v=9 all mean the Info level.
type engineLog struct{ slog.Handler }

func (l engineLog) Enabled(ctx context.Context, level slog.Level) bool {
	return l.Handler.Enabled(ctx, max(level, slog.LevelInfo))
}

func (l engineLog) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	record.Level = max(record.Level, slog.LevelInfo)
	record.AddAttrs(slog.Int("v", logVerbosity), slog.String("source", name))
	return l.Handler.Handle(ctx, record)
}

func (l engineLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return engineLog{l.Handler.WithAttrs(attrs)}
}

func (l engineLog) WithGroup(name string) slog.Handler { return engineLog{l.Handler.WithGroup(name)} }
