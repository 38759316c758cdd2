//go:build interop

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"sidereal/internal/testbed/standin"
)

// manifest decodes the objects as strictly as an API server does, and returns those that are run.
func (r *rig) manifest() (set *apps.StatefulSet, config *core.ConfigMap) {
	scheme := runtime.NewScheme()
	r.must(apps.AddToScheme(scheme))
	r.must(core.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	if _, _, err := decoder.Decode([]byte("apiVersion: apps/v1\nkind: StatefulSet\nspec: {Replicas: 1}"), nil, nil); err == nil {
		r.Fatal("the decoder takes an unknown field")
	}
	content, err := os.ReadFile(checkout + "/deploy/kubernetes/sidereal.yaml")
	r.must(err)
	for document := range strings.SplitSeq(string(content), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		r.must(err)
		switch object := object.(type) {
		case *apps.StatefulSet:
			set = object
		case *core.ConfigMap:
			config = object
		}
	}
	return set, config
}

// The pods are processes here. Only their addresses, their mounts and the source of their ordinal differ.
func TestReleaseManifestRunsTheMainJobInShards(t *testing.T) {
	const password = "a-kubernetes-secret"
	r := newRig(t, standin.Options{Password: password})
	set, configMap := r.manifest()
	pod, replicas := set.Spec.Template, int(*set.Spec.Replicas)
	container := pod.Spec.Containers[0]
	r.equal("the selector", pod.Labels, set.Spec.Selector.MatchLabels)
	for _, probe := range []*core.Probe{container.LivenessProbe, container.ReadinessProbe} {
		r.equal("a probe's port", container.Ports[0].Name, probe.HTTPGet.Port.StrVal)
	}

	i := installation{r, t.TempDir()}
	var config, mounts []string
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })]
		if volume.EmptyDir != nil {
			r.equal("the writable folder, which is the default index_dir", "/var/tmp", mount.MountPath)
			continue
		}
		if volume.Secret != nil {
			i.write(mount.MountPath+"/starrocks-password", password, os.FileMode(*volume.Secret.DefaultMode))
			config = append(config, mount.MountPath, i.root+mount.MountPath)
			continue
		}
		r.equal("the config's name", configMap.Name, volume.ConfigMap.Name)
		for name, text := range configMap.Data { // the kubelet links each file into a hidden folder
			r.config = i.root + mount.MountPath + "/..data/" + name
			i.write(mount.MountPath+"/..data/"+name, text, 0o644)
			r.must(os.Symlink("..data/"+name, i.root+mount.MountPath+"/"+name))
		}
		mounts = append(mounts, mount.MountPath, i.root+mount.MountPath)
	}
	topic := r.topic("t", 4)
	r.edit(r.config, append(config, "pulsar://pulsar-broker:6650", r.PulsarURL, "http://pulsar-broker:8080", r.AdminURL,
		"persistent://public/default/shop.public.orders", topic, "http://starrocks-fe:8030", r.starrocks.LoadURLs()[0],
		"starrocks-fe:9030", r.starrocks.QueryAddr(), "database: shop", "database: db\n    "+quick,
		"s3://lake/warehouse", "s3://"+r.bucket+"/lake\n    s3: {endpoint: \""+r.S3Endpoint+"\"}", "sinks:", "tables: ["+simple+"]\nsinks:")...)

	listen, shard := fmt.Sprint("--listen=0.0.0.0:", container.Ports[0].ContainerPort), fmt.Sprint("--shard=ordinal/", replicas)
	if !slices.Contains(container.Args, listen) || !slices.Contains(container.Args, shard) {
		t.Fatalf("the arguments %q lack %s or %s", container.Args, listen, shard)
	}
	var pods []*process
	for ordinal := range replicas {
		here := strings.NewReplacer(append(mounts, listen, "--listen=127.0.0.1:0", "ordinal", fmt.Sprint(ordinal))...)
		args := slices.Clone(container.Args)
		for n := range args {
			args[n] = here.Replace(args[n])
		}
		pods = append(pods, r.sidereal(args...))
	}
	r.publish(topic, unbatched, inserts("t", 1, 40)...)
	for ordinal, p := range pods {
		for _, probe := range []*core.Probe{container.LivenessProbe, container.ReadinessProbe} {
			r.eventually(probe.HTTPGet.Path+" passes", func() bool { status, _ := p.fetch(probe.HTTPGet.Path); return status == http.StatusOK })
		}
		r.eventually("the pod runs its shard of both jobs", func() bool {
			_, report := p.fetch("/status")
			return strings.Count(report, fmt.Sprintf(`"shard":"%d/%d","state":"running"`, ordinal, replicas)) == 2
		})
	}
	r.awaitRows("t", 40)
	for partition := range 4 {
		r.awaitAcknowledged(fmt.Sprint(topic, "-partition-", partition))
	}
	for _, p := range pods {
		p.stop()
	}
	r.loadedOnce("t", 40)
}
