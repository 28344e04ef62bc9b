// Package textfile turns a file as people save it into clean UTF-8 with "\n" line ends.
//
// It reads UTF-8 with or without a byte-order mark, UTF-16 with or without one, and UTF-32 with one.
// A byte that is not UTF-8 is read as Windows-1252, which is what Windows editors call "ANSI".
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

var (
	// ErrTooLarge means that the text is longer than the caller's limit.
	ErrTooLarge = errors.New("too large")
	// ErrBinary means that the input is not text in any encoding that this package reads.
	ErrBinary = errors.New("not a text file")
)

const (
	sniffSize  = 512
	bufferSize = 64 << 10
	utf8Mark   = "\xef\xbb\xbf"
)

// NewReader returns the clean text of source as a stream, in constant memory.
// An error from source is passed on after the text that came before it.
func NewReader(source io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(&stickyReader{source: source}, bufferSize)
	head, _ := buffered.Peek(sniffSize) // the sticky reader repeats the error
	if wide := wideEncoding(head); wide != nil {
		buffered = bufio.NewReaderSize(transform.NewReader(buffered, wide.NewDecoder()), bufferSize)
	}
	// A tool that adds a mark to a file that has one leaves two.
	for {
		if mark, _ := buffered.Peek(len(utf8Mark)); string(mark) != utf8Mark {
			return &cleaner{source: buffered}
		}
		_, _ = buffered.Discard(len(utf8Mark)) // just peeked
	}
}

// ReadAll returns the clean text of source, and stops reading once that is longer than limit bytes.
func ReadAll(source io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(source), limit+1))
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(text, 0) >= 0:
		return nil, ErrBinary
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("%w: the limit is %s", ErrTooLarge, Size(limit))
	}
	return text, nil
}

// ReadFile is ReadAll for a path. Its errors name the file.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // only read
	text, err := ReadAll(file, limit)
	if errors.Is(err, ErrBinary) || errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

// Size words a limit in the largest unit that divides it.
func Size(size int64) string {
	unit := "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return fmt.Sprintf("%d %s", size, unit)
}

// wideEncoding returns nil for UTF-8. Its decoders leave the mark in the text.
func wideEncoding(head []byte) encoding.Encoding {
	littleEndian := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	bigEndian := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return littleEndian
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return bigEndian
	}
	// With no mark, UTF-16 shows itself by the zero half of each ASCII character.
	var zeroFirst, zeroSecond int
	for i := 0; i+1 < len(head); i += 2 {
		switch first, second := head[i], head[i+1]; {
		case first == 0 && second != 0:
			zeroFirst++
		case first != 0 && second == 0:
			zeroSecond++
		}
	}
	switch enough := len(head) / 8; {
	case zeroSecond > max(enough, 4*zeroFirst):
		return littleEndian
	case zeroFirst > max(enough, 4*zeroSecond):
		return bigEndian
	}
	return nil
}

// stickyReader repeats its source's first error, which bufio.Reader reports only once.
type stickyReader struct {
	source io.Reader
	err    error
}

func (s *stickyReader) Read(buffer []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.source.Read(buffer)
	}
	return n, s.err
}
