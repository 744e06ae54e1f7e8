#include "host/resources.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"

#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302
#define CLASS_OTHER_DISPLAY 0x0380
#define CLASS_ACCELERATOR 0x1200

#define ANY_DEVICE 0

/* The chips behind a server's remote console. They have DRM nodes like any GPU. */
static const struct {
	uint16_t vendor, device;
} management_vgas[] = {
	{ 0x1a03, ANY_DEVICE },     /* ASPEED */
	{ 0x102b, ANY_DEVICE },     /* Matrox G200, in iDRAC, iLO and others */
	{ 0x18ca, ANY_DEVICE },     /* XGI */
	{ 0x126f, ANY_DEVICE },     /* Silicon Motion */
	{ 0x1013, ANY_DEVICE },     /* Cirrus Logic */
	{ 0x19e5, 0x1711 },         /* Huawei iBMC */
	{ PCI_VENDOR_AMD, 0x515e }, /* ATI ES1000 */
	{ PCI_VENDOR_AMD, 0x4752 }, /* ATI Rage XL */
};

static bool is_management_vga(uint16_t vendor, uint16_t device)
{
	FOR_EACH(vga, management_vgas, ARRAY_SIZE(management_vgas))
		if (vga->vendor == vendor && (vga->device == ANY_DEVICE || vga->device == device))
			return true;
	return false;
}

static bool is_resource_name(const char *name)
{
	const char *allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_";
	size_t domain = strspn(name, allowed);

	return domain > 0 && name[domain] == '/' && name[domain + 1] &&
	       !name[domain + 1 + strspn(name + domain + 1, allowed)] && strlen(name) < RESOURCE_SIZE;
}

static int add_mapping(struct resources *resources, char *mapping, struct error *err)
{
	char *name = strchr(mapping, '=');
	int64_t vendor;

	if (name)
		*name++ = '\0';
	if (!name || !text_to_int(text_trim(mapping), 16, &vendor) || vendor <= 0 || vendor >= UINT16_MAX ||
	    !is_resource_name(text_trim(name)))
		return error_set(err, -EINVAL,
		                 "--drm takes a PCI vendor and a resource name, as in 1002=amd.com/gpu");
	if (is_management_vga((uint16_t)vendor, UINT16_MAX))
		return error_set(err, -EINVAL,
		                 "--drm: vendor %s makes the management VGA of servers, which is no GPU",
		                 mapping);
	FOR_EACH(other, resources->items, resources->count)
		if (other->vendor == vendor || streq(other->name, name))
			return error_set(err, -EINVAL, "--drm: vendor %04x is already offered as %s",
			                 other->vendor, other->name);
	if (resources->count == MAX_RESOURCES)
		return error_set(err, -EINVAL, "--drm takes at most %d vendors", MAX_RESOURCES - 1);

	struct resource *resource = &resources->items[resources->count++];
	resource->vendor = (uint16_t)vendor;
	TEXT_COPY(resource->name, name);
	return 0;
}

int resources_parse(const char *drm, struct resources *resources, struct error *err)
{
	CLEANUP(freep) char *copy = xstrdup(drm);
	int r = 0;

	*resources = (struct resources){ { { PCI_VENDOR_NVIDIA, NVIDIA_RESOURCE } }, 1 };
	for (char *rest = copy; r == 0 && rest && rest[0];)
		r = add_mapping(resources, strsep(&rest, ","), err);
	return r;
}

const struct resource *resources_match(const struct resources *resources, uint16_t vendor, uint16_t device,
                                       uint32_t class)
{
	uint32_t kind = class >> 8;
	bool is_gpu =
		kind == CLASS_VGA || kind == CLASS_3D ||
		(vendor != PCI_VENDOR_NVIDIA && (kind == CLASS_OTHER_DISPLAY || kind == CLASS_ACCELERATOR));

	FOR_EACH(resource, resources->items, resources->count)
		if (resource->vendor == vendor && is_gpu && !is_management_vga(vendor, device))
			return resource;
	return NULL;
}
