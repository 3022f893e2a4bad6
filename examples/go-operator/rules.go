package main

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "coracle.invalid/go-operator/api/v1"
)

// rules are the admission webhooks of Notice.
type rules struct{}

func (rules) Default(_ context.Context, notice *v1.Notice) error {
	if notice.Spec.Title == "" {
		notice.Spec.Title = notice.Name
	}
	return nil
}

func (rules) ValidateCreate(_ context.Context, notice *v1.Notice) (admission.Warnings, error) {
	return nil, validate(notice)
}

func (rules) ValidateUpdate(_ context.Context, _, notice *v1.Notice) (admission.Warnings, error) {
	return nil, validate(notice)
}

func (rules) ValidateDelete(context.Context, *v1.Notice) (admission.Warnings, error) {
	return nil, nil
}

func validate(notice *v1.Notice) error {
	var problems field.ErrorList
	for i, line := range notice.Spec.Lines {
		if strings.Contains(line, "\n") {
			path := field.NewPath("spec", "lines").Index(i)
			problems = append(problems, field.Invalid(path, line, "must not contain a line break"))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(notice.GroupVersionKind().GroupKind(), notice.Name, problems)
}
