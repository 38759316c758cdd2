// Package status carries the server's refusals: a message and the name of a BE status code.
package status

import (
	"errors"
	"fmt"
)

// Code is the name that the transaction API prints in its Status field.
type Code string

// The codes that the stand-in can answer with.
const (
	OK                 Code = "OK"
	Analysis           Code = "ANALYSIS_ERROR"
	Cancelled          Code = "CANCELLED"
	DataQuality        Code = "DATA_QUALITY_ERROR"
	Internal           Code = "INTERNAL_ERROR"
	InvalidArgument    Code = "INVALID_ARGUMENT"
	LabelExists        Code = "LABEL_ALREADY_EXISTS"
	NotAuthorized      Code = "NOT_AUTHORIZED"
	NotFound           Code = "NOT_FOUND"
	NotImplemented     Code = "NOT_IMPLEMENTED_ERROR"
	PublishTimeout     Code = "PUBLISH_TIMEOUT"
	ServiceUnavailable Code = "SERVICE_UNAVAILABLE"
	Timeout            Code = "TIMEOUT"
	TxnInProcessing    Code = "TXN_IN_PROCESSING"
	TxnNotExists       Code = "TXN_NOT_EXISTS"
	VersionMerged      Code = "OLAP_ERR_VERSION_ALREADY_MERGED"
)

// Error is a refusal, worded as the server words it.
type Error struct {
	Code    Code
	Message string
	// ExistingJob accompanies LabelExists: RUNNING, FINISHED or empty.
	ExistingJob string
	// Number, unless zero, is the Thrift or HTTP status with which a scan's call fails, whatever Code is.
	Number int
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Refuse returns an error of the FE's analyzer.
func Refuse(format string, args ...any) error { return Analysis.Errorf(format, args...) }

// NotModelled refuses something that a real server may accept, so that no test passes on a guess.
func NotModelled(format string, args ...any) error {
	return NotImplemented.Errorf("the stand-in does not model "+format, args...)
}

// Of views any error as a refusal. Nil is OK.
func Of(err error) *Error {
	var refusal *Error
	switch {
	case err == nil:
		return &Error{Code: OK}
	case errors.As(err, &refusal):
		return refusal
	}
	return &Error{Code: Internal, Message: err.Error()}
}
