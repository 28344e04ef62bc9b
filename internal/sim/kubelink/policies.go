package kubelink

import (
	"context"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

// groupFor names the group that stands for a permission. EKS has an authorizer of its own for
// access policies; here the webhook puts the caller in this group, and RBAC binds the group.
func groupFor(permission simeks.Permission) string {
	return strings.TrimSuffix("eks:access-policy:"+permission.ClusterRole+":"+permission.Namespace, ":")
}

// binding is a permission in one life of a namespace, or in the whole cluster.
type binding struct {
	simeks.Permission
	namespace string
	uid       types.UID
}

// syncBindings only ever adds: a binding gives nothing to a caller whom the webhook no longer puts in its group.
func (l *Link) syncBindings(ctx context.Context, permissions []simeks.Permission) error {
	var wanted []binding
	var scoped []simeks.Permission
	for _, permission := range permissions {
		if permission.Namespace == "" {
			wanted = append(wanted, binding{Permission: permission})
		} else {
			scoped = append(scoped, permission)
		}
	}
	if len(scoped) > 0 {
		namespaces, err := l.core.Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing namespaces: %w", err)
		}
		for _, namespace := range namespaces.Items {
			for _, permission := range scoped {
				if permission.Covers(namespace.Name) && namespace.DeletionTimestamp == nil {
					wanted = append(wanted, binding{permission, namespace.Name, namespace.UID})
				}
			}
		}
	}
	for _, b := range wanted {
		if l.bound[b] {
			continue
		}
		if err := l.bind(ctx, b); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("binding %s: %w", groupFor(b.Permission), err)
		}
		l.bound[b] = true
	}
	return nil
}

func (l *Link) bind(ctx context.Context, b binding) (err error) {
	name := metav1.ObjectMeta{Name: groupFor(b.Permission)}
	subjects := []rbacv1.Subject{{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: name.Name}}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.ClusterRole}
	if b.namespace == "" {
		_, err = l.rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: role}, metav1.CreateOptions{})
	} else {
		_, err = l.rbac.RoleBindings(b.namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: name, Subjects: subjects, RoleRef: role}, metav1.CreateOptions{})
	}
	return err
}
