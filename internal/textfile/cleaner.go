package textfile

import (
	"bufio"
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// cleaner mends line ends and stray bytes. Text that needs neither is passed on from the source's own buffer.
type cleaner struct {
	source      *bufio.Reader
	ready       []byte
	scratch     []byte
	afterReturn bool // the last chunk ended in "\r", so a "\n" that follows belongs to it
}

func (c *cleaner) Read(buffer []byte) (int, error) {
	for len(c.ready) == 0 {
		chunk, err := c.nextChunk()
		if len(chunk) == 0 {
			return 0, err
		}
		c.ready = c.clean(chunk)
	}
	n := copy(buffer, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

// nextChunk takes what is buffered, up to the end of its last whole character.
func (c *cleaner) nextChunk() ([]byte, error) {
	_, err := c.source.Peek(utf8.UTFMax)
	chunk, _ := c.source.Peek(c.source.Buffered())
	for back := 1; err == nil && back < utf8.UTFMax; back++ {
		if tail := chunk[len(chunk)-back:]; !utf8.FullRune(tail) {
			chunk = chunk[:len(chunk)-back]
			break
		}
	}
	_, _ = c.source.Discard(len(chunk)) // just peeked
	return chunk, err
}

func (c *cleaner) clean(chunk []byte) []byte {
	endsInReturn := chunk[len(chunk)-1] == '\r'
	if c.afterReturn {
		chunk = bytes.TrimPrefix(chunk, []byte("\n"))
	}
	c.afterReturn = endsInReturn
	if !utf8.Valid(chunk) {
		chunk = mendStrayBytes(chunk)
	}
	if bytes.IndexByte(chunk, '\r') < 0 {
		return chunk
	}
	c.scratch = c.scratch[:0]
	for {
		line, rest, found := bytes.Cut(chunk, []byte("\r"))
		c.scratch = append(c.scratch, line...)
		if !found {
			return c.scratch
		}
		c.scratch = append(c.scratch, '\n')
		chunk = bytes.TrimPrefix(rest, []byte("\n"))
	}
}

func mendStrayBytes(chunk []byte) []byte {
	mended := make([]byte, 0, len(chunk)+len(chunk)/8)
	for len(chunk) > 0 {
		character, size := utf8.DecodeRune(chunk)
		if character == utf8.RuneError && size == 1 {
			character = charmap.Windows1252.DecodeByte(chunk[0])
		}
		mended, chunk = utf8.AppendRune(mended, character), chunk[size:]
	}
	return mended
}
