// Command informer is a client-go informer for all Pods, with client-go's defaults.
// It holds the dialogue that xtask/src/bench/informers/peer.rs describes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	pods, err := sync()
	if err == nil {
		err = answer(pods)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// sync builds what an informer factory would, without compiling the clients of every other group.
func sync() (listers.PodLister, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	client, err := typed.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	pods := client.Pods(metav1.NamespaceAll)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return pods.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return pods.Watch(ctx, options)
		},
	}
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	informer := cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, indexers)
	if err := informer.SetTransform(dropManagedFields); err != nil {
		return nil, err
	}
	go informer.Run(nil)
	cache.WaitForCacheSync(nil, informer.HasSynced)
	return listers.NewPodLister(informer.GetIndexer()), nil
}

func dropManagedFields(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields = nil
	}
	return object, nil
}

func answer(pods listers.PodLister) error {
	fmt.Println("synced")
	var listed []*corev1.Pod
	requests := bufio.NewScanner(os.Stdin)
	for requests.Scan() {
		if requests.Text() == "list" {
			var err error
			if listed, err = pods.List(labels.Everything()); err != nil {
				return err
			}
			fmt.Println(describe(listed))
			continue
		}
		reads, err := strconv.Atoi(requests.Text())
		if err != nil {
			return err
		}
		fmt.Println(read(pods, listed, reads))
	}
	return requests.Err()
}

func describe(pods []*corev1.Pod) string {
	var words []string
	for _, pod := range pods {
		words = append(words, fmt.Sprintf("%s,%d,%d", pod.UID, len(pod.Spec.Containers), len(pod.ManagedFields)))
	}
	return strings.Join(words, " ")
}

func read(pods listers.PodLister, listed []*corev1.Pod, reads int) (found int) {
	for i := 0; i < reads && len(listed) > 0; i++ {
		pod := listed[i%len(listed)]
		if _, err := pods.Pods(pod.Namespace).Get(pod.Name); err == nil {
			found++
		}
	}
	return found
}
