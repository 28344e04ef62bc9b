package textfile

import (
	"context"
	"io"
)

// Interruptible makes a read end with ctx, even while it waits on a pipe that stays open.
func Interruptible(ctx context.Context, source io.Reader) io.Reader {
	return &interruptible{ctx: ctx, source: source, done: make(chan readResult, 1)}
}

type interruptible struct {
	ctx    context.Context
	source io.Reader
	// own is read into, since an abandoned read must not write to the caller's buffer.
	own  []byte
	done chan readResult
}

type readResult struct {
	n   int
	err error
}

func (r *interruptible) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if len(r.own) < len(buffer) {
		r.own = make([]byte, len(buffer))
	}
	go func(into []byte) {
		n, err := r.source.Read(into)
		r.done <- readResult{n, err}
	}(r.own[:len(buffer)])
	select {
	case result := <-r.done:
		return copy(buffer, r.own[:result.n]), result.err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
